package nacosserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// An API is a version of the HTTP API.
type API int

// Nacos 2 has V1 only, and Nacos 3 can be run with V3 only.
const (
	V1 API = 1
	V3 API = 3
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	at := func(route string) string { return path.Join("/", cmp.Or(s.opts.ContextPath, "/nacos"), route) }
	if s.opts.API == V3 {
		mux.HandleFunc(at("v1")+"/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	} else {
		mux.HandleFunc("POST "+at(loginV1), s.login)
		mux.HandleFunc("GET "+at("v1/ns/instance/list"), s.guard(read, s.listV1))
		mux.HandleFunc("PUT "+at("v1/ns/instance"), s.guard(write, s.update))
		mux.HandleFunc("GET "+at("v1/cs/configs"), s.guard(read, s.serveDocument))
		mux.HandleFunc("POST "+at("v1/cs/configs"), s.guard(write, s.serveDocument))
		mux.HandleFunc("DELETE "+at("v1/cs/configs"), s.guard(write, s.serveDocument))
	}
	if s.opts.API != V1 {
		mux.HandleFunc("POST "+at("v3/auth/user/login"), s.login)
		mux.HandleFunc("GET "+at("v3/client/ns/instance/list"), s.guard(read, s.listV3))
		mux.HandleFunc("PUT "+at("v3/admin/ns/instance"), s.guard(write, s.update))
	}
	// A service in development may keep the login and context path of production.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s.opts.Username == "" && strings.HasSuffix(r.URL.Path, "/login") {
			s.login(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
	return mux
}

// serviceOf takes no namespace for the public one, as only the HTTP API does.
func serviceOf(r *http.Request) serviceKey {
	namespace := cmp.Or(r.FormValue("namespaceId"), constant.DEFAULT_NAMESPACE_ID)
	return newServiceKey(namespace, r.FormValue("groupName"), r.FormValue("serviceName"))
}

func (s *Server) listV1(w http.ResponseWriter, r *http.Request) {
	key := serviceOf(r)
	service := s.registry.query(key, r.FormValue("clusters"), r.FormValue("healthyOnly") == "true")
	service.Name = key.groupedName()
	writeJSON(w, service)
}

func (s *Server) listV3(w http.ResponseWriter, r *http.Request) {
	service := s.registry.query(serviceOf(r), cmp.Or(r.FormValue("clusterName"), defaultCluster), false)
	writeJSON(w, map[string]any{"code": 0, "message": "success", "data": service.Hosts})
}

// update is an operator who sets an address offline, or changes its weight.
func (s *Server) update(w http.ResponseWriter, r *http.Request) {
	port, portErr := strconv.ParseUint(r.FormValue("port"), 10, 16)
	weight, weightErr := strconv.ParseFloat(cmp.Or(r.FormValue("weight"), "1"), 64)
	enabled, enabledErr := strconv.ParseBool(cmp.Or(r.FormValue("enabled"), "true"))
	if errors.Join(portErr, weightErr, enabledErr) != nil || !(weight >= 0 && weight <= 10000) {
		http.Error(w, "want a port, a weight from 0 to 10000, and enabled true or false", http.StatusBadRequest)
		return
	}
	in := model.Instance{Ip: r.FormValue("ip"), Port: port, ClusterName: r.FormValue("clusterName"), Weight: weight, Enable: enabled}
	if !s.registry.setOverride(serviceOf(r), in) {
		http.Error(w, "service not found", http.StatusBadRequest)
	}
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has gone
}
