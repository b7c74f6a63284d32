package zookeeper

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/registry"
)

// dubbo is ZooKeeper as Dubbo uses it: applications under the root, as /services/NAME, and the rest beside that, under /dubbo.
type dubbo struct{ *registration }

func newDirectory(r *registration) directory.Directory { return dubbo{r} }

func (d dubbo) OwnName() (string, bool) { return d.cfg.Service, d.cfg.Register }

func (d dubbo) path(elements ...string) string {
	return path.Join(path.Dir(d.cfg.Root), "dubbo", path.Join(elements...))
}

func (d dubbo) listing(service string, port uint16, describe func(string, registry.Endpoint) (string, []byte, error)) directory.Listing {
	r := &registration{cfg: d.cfg, container: d.container, step: directory.Step, describe: describe}
	r.cfg.Service, r.cfg.Server, r.cfg.AdvertisePort = service, directory.Server, port
	return r
}

// ByInterface writes the provider's URL into the node's name. That has the process's id, so that no other process at the address has the same.
func (d dubbo) ByInterface(key directory.Key, port uint16, params map[string]string) directory.Listing {
	return d.listing(key.String(), port, func(ip string, at registry.Endpoint) (string, []byte, error) {
		query := []string{"lastcall.id=" + d.id}
		for _, name := range slices.Sorted(maps.Keys(params)) {
			if name != "path" && name != "protocol" {
				query = append(query, name+"="+params[name]) // Dubbo decodes the whole URL, and no value by itself
			}
		}
		address := params["protocol"] + "://" + net.JoinHostPort(ip, strconv.Itoa(int(at.Port))) + "/" + params["path"] + "?" + strings.Join(query, "&")
		return d.path(key.Interface, "providers", url.QueryEscape(address)), []byte(ip), nil
	})
}

func (d dubbo) ByApplication(application string, port uint16, metadata func(uint16) map[string]string) directory.Listing {
	return d.listing(application, port, func(ip string, at registry.Endpoint) (string, []byte, error) {
		own, err := json.Marshal(payload{"org.apache.dubbo.registry.zookeeper.ZookeeperInstance", d.id, application, metadata(at.Port)})
		if err != nil {
			return "", nil, err
		}
		data, err := json.Marshal(node{Name: application, ID: d.id, Address: ip, Port: at.Port, Payload: own, Registered: time.Now().UnixMilli(), Type: "DYNAMIC"})
		return path.Join(d.cfg.Root, application, d.id), data, err
	})
}

func (d dubbo) WatchInterface(ctx context.Context, key directory.Key, update func([]directory.Entry)) (func(), error) {
	return d.watch(ctx, key.String(), d.path(key.Interface, "providers"), func(children []child) {
		var all []directory.Entry
		for _, c := range children {
			if entry, ok := parseProvider(c.name); ok {
				all = append(all, entry)
			}
		}
		update(all)
	})
}

func parseProvider(name string) (e directory.Entry, ok bool) {
	text, _ := url.QueryUnescape(name) // then it has no address
	address, query, _ := strings.Cut(text, "?")
	u, err := url.Parse(address)
	if err != nil {
		return e, false
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	e = directory.Entry{Host: u.Hostname(), Port: uint16(port), Params: map[string]string{"protocol": u.Scheme}}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		e.Params[name] = value
	}
	return e, err == nil
}

func (d dubbo) WatchApplication(ctx context.Context, application string, update func([]directory.Entry)) (func(), error) {
	dir, err := d.cfg.nodeOf(application)
	if err != nil {
		return nil, err
	}
	return d.watch(ctx, application, dir, func(children []child) {
		var all []directory.Entry
		for _, c := range children {
			var n node
			var own payload
			if json.Unmarshal(c.data, &n) == nil && json.Unmarshal(n.Payload, &own) == nil {
				all = append(all, directory.Entry{Host: n.Address, Port: n.Port, Params: own.Metadata})
			}
		}
		update(all)
	})
}

// use gives with a session that lasts for that call, and the document's path.
func (d dubbo) use(ctx context.Context, doc directory.Document, with func(s *session, node string) error) error {
	node := d.path("mapping", doc.Name)
	if doc.Revision != "" {
		node = d.path("metadata", doc.Name, doc.Revision)
	}
	s, err := connect(ctx, d.cfg, func(s *session) error { return with(s, node) })
	if err == nil {
		s.close(ctx)
	}
	return err
}

func (d dubbo) Read(ctx context.Context, doc directory.Document) (text string, err error) {
	err = d.use(ctx, doc, func(s *session, node string) error {
		data, _, err := s.Get(node)
		text = string(data)
		return ignore(err, zk.ErrNoNode)
	})
	return text, err
}

func (d dubbo) Edit(ctx context.Context, doc directory.Document, edit func(string) string) error {
	return d.use(ctx, doc, func(s *session, node string) error {
		if err := createAll(s, node); err != nil {
			return err
		}
		for {
			data, stat, err := s.Get(node)
			if err != nil || edit(string(data)) == string(data) {
				return err
			}
			if _, err := s.Set(node, []byte(edit(string(data))), stat.Version); !errors.Is(err, zk.ErrBadVersion) {
				return err
			}
		}
	})
}
