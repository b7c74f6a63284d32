package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
	"github.com/lastcall/lastcall/modules/registry"
)

// dubbo is Nacos as Dubbo uses it. Each listing has a connection of its own, and so is kept and withdrawn by itself.
type dubbo struct{ *registration }

func newDirectory(r *registration) directory.Directory { return dubbo{r} }

func (d dubbo) OwnName() (string, bool) { return d.cfg.Service, d.cfg.Register }

func providersOf(key directory.Key) string {
	return fmt.Sprintf("providers:%s:%s:%s", key.Interface, key.Version, key.Group)
}

func (d dubbo) ByInterface(key directory.Key, port uint16, params map[string]string) directory.Listing {
	return d.ByApplication(providersOf(key), port, func(uint16) map[string]string { return params })
}

func (d dubbo) ByApplication(service string, port uint16, metadata func(uint16) map[string]string) directory.Listing {
	at, _ := registry.Locate(d.container.Steps(), directory.Step, directory.Server, port) // Register reports a failure
	r := &registration{step: directory.Step, cfg: d.cfg, container: d.container, service: d.cfg.service(service), instance: model.Instance{
		Ip: d.givenIP, Port: uint64(port), ClusterName: d.cfg.Cluster, Weight: 1, Metadata: metadata(at.Port), Healthy: true, Enable: true, Ephemeral: true,
	}}
	r.cfg.Server = directory.Server
	return r
}

func (d dubbo) WatchInterface(ctx context.Context, key directory.Key, update func([]directory.Entry)) (func(), error) {
	return d.WatchApplication(ctx, providersOf(key), update)
}

func (d dubbo) WatchApplication(ctx context.Context, service string, update func([]directory.Entry)) (func(), error) {
	return d.watch(ctx, service, func(listed []model.Instance) {
		var all []directory.Entry
		for _, in := range listed {
			all = append(all, directory.Entry{Host: in.Ip, Port: uint16(in.Port), Params: in.Metadata})
		}
		update(all)
	})
}

// use reads a document on a connection that lasts for one call of with.
func (d dubbo) use(ctx context.Context, doc directory.Document, with func(context.Context, *naming.Conn, naming.Document) error) error {
	cluster, err := newCluster(d.cfg)
	if err != nil {
		return err
	}
	cluster.ForSettings = true
	conn, err := cluster.Connect(ctx, func(ctx context.Context, conn *naming.Conn) error {
		read, err := conn.Read(ctx, naming.Document{Namespace: documentNamespace(d.cfg.Namespace), DataID: doc.Name, Group: cmp.Or(doc.Revision, "mapping")})
		if err != nil {
			return err
		}
		return with(ctx, conn, read)
	})
	if err == nil {
		conn.Close()
	}
	return err
}

func (d dubbo) Read(ctx context.Context, doc directory.Document) (text string, err error) {
	err = d.use(ctx, doc, func(_ context.Context, _ *naming.Conn, read naming.Document) error {
		text = read.Text
		return nil
	})
	return text, err
}

// Edit ends once it reads back a text that needs no edit. Nacos shows a change a moment after it has taken it.
func (d dubbo) Edit(ctx context.Context, doc directory.Document, edit func(string) string) error {
	return d.use(ctx, doc, func(ctx context.Context, conn *naming.Conn, read naming.Document) (err error) {
		var refusal error // as when another replica has been quicker
		for edit(read.Text) != read.Text {
			if refusal = conn.Replace(ctx, read, edit(read.Text)); naming.IsDenied(refusal) {
				return refusal
			}
			naming.Sleep(ctx, 20*time.Millisecond+rand.N(50*time.Millisecond))
			if read, err = conn.Read(ctx, read); err != nil {
				return errors.Join(refusal, err)
			}
		}
		return nil
	})
}
