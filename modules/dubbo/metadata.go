package dubbo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lastcall/lastcall/modules/internal/directory"
)

// This file holds Dubbo's formats for discovery by application. A mapping names the applications that serve an
// interface. Each of their instances names a revision, which stands for a list of services.

const triple = "tri"

// Keys of an instance's metadata.
const (
	revisionKey  = "dubbo.metadata.revision"
	storageKey   = "dubbo.metadata.storage-type"
	endpointsKey = "dubbo.endpoints"
)

// A service is Dubbo's ServiceInfo.
type service struct {
	Name     string            `json:"name"` // the Java interface
	Group    string            `json:"group,omitempty"`
	Version  string            `json:"version,omitempty"`
	Protocol string            `json:"protocol"`
	Port     int               `json:"port,omitempty"` // without one, the instance's endpoints have it
	Path     string            `json:"path"`
	Params   map[string]string `json:"params"`
}

func (s service) key() directory.Key {
	return directory.Key{Interface: s.Name, Version: s.Version, Group: s.Group}
}

// application is Dubbo's MetadataInfo.
type application struct {
	App      string             `json:"app"`
	Revision string             `json:"revision"`
	Services map[string]service `json:"services"`
}

// describe returns the document for an application's services. Its revision follows from its content, so it never changes.
//
// A consumer looks for its interface among the paths, so it misses a service whose java_package is not its proto package,
// and falls back to discovery by interface. A Java provider is missed in the same way, so ours would take all the calls
// if it alone were found. Only with no such fallback does it get an extra entry to be found by.
func describe(app string, services []service, noFallback bool) (revision, text string) {
	a := application{App: app, Services: map[string]service{}}
	for _, s := range services {
		key := s.key().String() + ":" + s.Protocol
		a.Services[key] = s
		if noFallback && s.Path != s.Name { // calls go to the path of the entry that is not extra
			s.Path, s.Params = s.Name, maps.Clone(s.Params)
			s.Params["isExtra"] = "true"
			a.Services[key+":extra"] = s
		}
	}
	data, _ := json.Marshal(a) // it holds only text and numbers
	a.Revision = fmt.Sprintf("%.16x", sha256.Sum256(data))
	data, _ = json.Marshal(a)
	return a.Revision, string(data)
}

func instanceMetadata(revision string, port uint16) map[string]string {
	return map[string]string{revisionKey: revision, storageKey: "remote", endpointsKey: fmt.Sprintf(`[{"port":%d,"protocol":%q}]`, port, triple)}
}

func applicationsIn(mapping string) []string {
	return strings.FieldsFunc(mapping, func(r rune) bool { return r == ',' || r <= ' ' })
}

func withApplication(mapping, app string) string {
	if slices.Contains(applicationsIn(mapping), app) {
		return mapping
	}
	return strings.Join(append(applicationsIn(mapping), app), ",")
}

// triplePort returns 0 if the instance has none. One that serves two protocols is listed at the port of either.
func triplePort(instance directory.Entry) uint16 {
	var endpoints []struct {
		Port     uint16
		Protocol string
	}
	if json.Unmarshal([]byte(instance.Params[endpointsKey]), &endpoints) != nil {
		return instance.Port
	}
	for _, e := range endpoints {
		if e.Protocol == triple {
			return e.Port
		}
	}
	return 0
}

// servicesOf reads an instance's revision from the registry or, as by Dubbo's default, asks the instance.
func servicesOf(ctx context.Context, in directory.Directory, app string, instance directory.Entry) ([]service, error) {
	if instance.Params[storageKey] != "remote" {
		return ask(ctx, app, instance)
	}
	var a application
	text, err := in.Read(ctx, directory.Document{Name: app, Revision: instance.Params[revisionKey]})
	if err == nil {
		err = json.Unmarshal([]byte(text), &a)
	}
	return slices.Collect(maps.Values(a.Services)), err
}

// ask calls the metadata service of Dubbo 3.3. Its request is one text in field 1, as a StringValue is.
func ask(ctx context.Context, app string, instance directory.Entry) (services []service, _ error) {
	var at struct{ Port, Protocol string }
	_ = json.Unmarshal([]byte(instance.Params["dubbo.metadata-service.url-params"]), &at) // then it is at the Triple port
	if at.Protocol != triple {
		at.Port = strconv.Itoa(int(triplePort(instance)))
	}
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(instance.Host, at.Port), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx = metadata.AppendToOutgoingContext(ctx, "tri-service-version", "2.0.0", "tri-service-group", app)
	var reply emptypb.Empty
	if err := conn.Invoke(ctx, "/org.apache.dubbo.metadata.MetadataServiceV2/GetMetadataInfo", wrapperspb.String(instance.Params[revisionKey]), &reply); err != nil {
		return nil, err
	}
	// The numbers are those of MetadataInfoV2 and ServiceInfoV2. A map is a list of pairs.
	for _, pair := range parse(reply.ProtoReflect().GetUnknown())[3] {
		info := parse(parse(pair).last(2))
		port, _ := protowire.ConsumeVarint(info.last(5))
		s := service{Name: string(info.last(1)), Group: string(info.last(2)), Version: string(info.last(3)), Protocol: string(info.last(4)), Port: int(int32(port)), Params: map[string]string{}}
		for _, param := range info[7] {
			s.Params[string(parse(param).last(1))] = string(parse(param).last(2))
		}
		services = append(services, s)
	}
	if services == nil {
		return nil, errors.New("it lists no service under its revision")
	}
	return services, nil
}

// A message holds the values of a protobuf's fields, by number.
type message map[protowire.Number][][]byte

// parse stops at anything malformed.
func parse(data []byte) message {
	m := message{}
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		value := data[protowire.SizeTag(number):length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		m[number], data = append(m[number], value), data[length:]
	}
	return m
}

func (m message) last(number protowire.Number) []byte {
	if values := m[number]; len(values) > 0 {
		return values[len(values)-1]
	}
	return nil
}
