package dubbo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// services describes the server's gRPC services, in the order of their names.
func (d *dubbo) services() (all []service, _ error) {
	served := d.server.GetServiceInfo()
	for _, listed := range slices.Sorted(maps.Keys(d.cfg.Services)) {
		if _, has := served[listed]; !has {
			return nil, fmt.Errorf("dubbo.services has %s, but the gRPC services are: %s", listed, strings.Join(slices.Sorted(maps.Keys(served)), ", "))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(served)) {
		own := d.cfg.Services[path]
		if own.Hidden || wire.IsStandard("/"+path+"/") {
			continue
		}
		s := service{Name: cmp.Or(own.Interface, javaInterface(path)), Protocol: triple, Path: path,
			Version: *cmp.Or(own.Version, &d.cfg.Version), Group: *cmp.Or(own.Group, &d.cfg.Group)}
		weight := *cmp.Or(own.Weight, &d.cfg.Weight)
		switch {
		case s.Name == "":
			return nil, fmt.Errorf("the proto of %s is not in the program; give its interface under dubbo.services", path)
		case weight < 0 || weight > 1_000_000:
			return nil, fmt.Errorf("the Dubbo weight of %s is %d; want 0 to 1000000", path, weight)
		case slices.ContainsFunc(all, func(other service) bool { return other.key() == s.key() }):
			return nil, fmt.Errorf("two gRPC services would be announced as %s; give %s another interface under dubbo.services, or hide it", s.key(), path)
		}
		if err := checkKey(s.key()); err != nil {
			return nil, fmt.Errorf("announce %s to Dubbo: %w", path, err)
		}
		// With no timestamp, consumers give it its whole weight at once: there is no JVM to warm up.
		s.Params = map[string]string{"interface": s.Name, "side": "provider", "dubbo": "2.0.2", "version": s.Version, "group": s.Group, "weight": strconv.Itoa(weight)}
		maps.DeleteFunc(s.Params, func(_, value string) bool { return value == "" })
		all = append(all, s)
	}
	return all, nil
}

// javaInterface names a service as Dubbo's compiler does, or returns "".
func javaInterface(service string) string {
	desc, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service))
	if err != nil {
		return ""
	}
	if options, _ := desc.ParentFile().Options().(*descriptorpb.FileOptions); options.GetJavaPackage() != "" {
		return options.GetJavaPackage() + "." + string(desc.Name())
	}
	return service
}

// application returns the name to be listed under. Under the service's own, its HTTP callers would be sent to the gRPC port.
func (d *dubbo) application(in directory.Directory) (string, error) {
	own, registered := in.OwnName()
	switch application := cmp.Or(d.cfg.Application, own+"-dubbo"); {
	case own == "" && d.cfg.Application == "":
		return "", fmt.Errorf("set dubbo.application, or %s.service", in.Name())
	case !validWord.MatchString(application):
		return "", fmt.Errorf("%q cannot name a Dubbo application; set dubbo.application", application)
	case registered && application == own && d.cfg.RegisterMode != byInterface:
		return "", fmt.Errorf("dubbo.application and %s.service are both %s, where other callers would find Dubbo's entries; change one, or set %[1]s.register to false", in.Name(), own)
	default:
		return application, nil
	}
}

// Register lists every entry, or none.
func (d *dubbo) Register(ctx context.Context) error {
	services, err := d.services()
	if err != nil {
		return err
	}
	if len(services) == 0 {
		d.container.Logger().Warn("there is no gRPC service to announce", "step", name)
		return nil
	}
	var listings []directory.Listing
	for _, in := range d.directories {
		more, err := d.prepare(ctx, in, services)
		if err != nil {
			return err
		}
		listings = append(listings, more...)
	}
	d.listings, _, err = each(ctx, listings, directory.Listing.Register)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.cfg.StopTimeout)
		defer cancel()
		return errors.Join(err, d.Deregister(ctx))
	}
	return nil
}

// prepare returns the listings for one registry, once that has what consumers need to make sense of them.
func (d *dubbo) prepare(ctx context.Context, in directory.Directory, services []service) (listings []directory.Listing, _ error) {
	application, err := d.application(in)
	if err != nil {
		return nil, err
	}
	if d.cfg.RegisterMode != byApplication {
		for _, s := range services {
			params := map[string]string{"protocol": s.Protocol, "path": s.Path, "application": application, "category": "providers", "dynamic": "true"}
			maps.Copy(params, s.Params)
			listings = append(listings, in.ByInterface(s.key(), d.cfg.AdvertisePort, params))
		}
	}
	if d.cfg.RegisterMode == byInterface {
		return listings, nil
	}
	if d.cfg.RegisterMode == byBoth {
		other, err := listedByInterfaceAlone(ctx, in, application, services)
		if other != "" {
			d.container.Logger().Warn("another provider is listed by interface only, so this one is too; consumers would otherwise call no other", "step", name, "application", other)
		}
		if other != "" || err != nil {
			return listings, err
		}
	}
	revision, text := describe(application, services, d.cfg.RegisterMode == byApplication)
	err = in.Edit(ctx, directory.Document{Name: application, Revision: revision}, func(string) string { return text })
	for _, s := range services {
		if err == nil {
			err = in.Edit(ctx, directory.Document{Name: s.Name}, func(list string) string { return withApplication(list, application) })
		}
	}
	if err != nil {
		return nil, fmt.Errorf("describe the application %s in %s, which dubbo.register_mode: interface does without: %w", application, in.Name(), err)
	}
	return append(listings, in.ByApplication(application, d.cfg.AdvertisePort, func(port uint16) map[string]string { return instanceMetadata(revision, port) })), nil
}

// listedByInterfaceAlone returns such an application among the services' providers, if there is one.
func listedByInterfaceAlone(ctx context.Context, in directory.Directory, own string, services []service) (string, error) {
	checked := map[string]bool{own: true, "": true}
	for _, s := range services {
		if s.Path != s.Name { // see describe
			continue
		}
		providers, err := lookOnce(ctx, in.WatchInterface, s.key())
		for _, p := range providers {
			if application := p.Params["application"]; !checked[application] && err == nil {
				var instances []directory.Entry
				instances, err = lookOnce(ctx, in.WatchApplication, application)
				if checked[application] = true; err == nil && !slices.ContainsFunc(instances, func(e directory.Entry) bool { return e.Params[revisionKey] != "" }) {
					return application, nil
				}
			}
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

func lookOnce[K any](ctx context.Context, watch func(context.Context, K, func([]directory.Entry)) (func(), error), key K) (entries []directory.Entry, _ error) {
	stop, err := watch(ctx, key, func(listed []directory.Entry) { entries = listed })
	if err == nil {
		stop()
	}
	return entries, err
}

// Deregister withdraws the entries together. Another call tries those that have failed.
func (d *dubbo) Deregister(ctx context.Context) (err error) {
	_, d.listings, err = each(ctx, d.listings, directory.Listing.Deregister)
	return err
}

// each calls a method on the listings side by side.
func each(ctx context.Context, listings []directory.Listing, call func(directory.Listing, context.Context) error) (done, failed []directory.Listing, _ error) {
	errs := make([]error, len(listings))
	var calls sync.WaitGroup
	for i, l := range listings {
		calls.Go(func() { errs[i] = call(l, ctx) })
	}
	calls.Wait()
	for i, l := range listings {
		if errs[i] == nil {
			done = append(done, l)
		} else {
			failed = append(failed, l)
		}
	}
	return done, failed, errors.Join(errs...)
}
