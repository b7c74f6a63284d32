package nacosserver

import (
	"crypto/rand"
	"encoding/json"
	"net/http"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /nacos/v1/auth/users/login", s.login)
	mux.HandleFunc("GET /nacos/v1/ns/instance/list", s.list)
	return mux
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	if s.opts.Username != "" && (r.FormValue("username") != s.opts.Username || r.FormValue("password") != s.opts.Password) {
		http.Error(w, "unknown user or wrong password", http.StatusForbidden)
		return
	}
	writeJSON(w, map[string]any{constant.KEY_ACCESS_TOKEN: s.currentToken(), constant.KEY_TOKEN_TTL: 18000})
}

// list lets a developer see the registry with curl.
func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	if !s.authorized(r.FormValue(constant.KEY_ACCESS_TOKEN)) {
		http.Error(w, "the access token is missing or has expired", http.StatusForbidden)
		return
	}
	key := newServiceKey(r.FormValue("namespaceId"), r.FormValue("groupName"), r.FormValue("serviceName"))
	service := s.registry.query(key, r.FormValue("clusters"), r.FormValue("healthyOnly") != "false")
	service.Name = key.groupedName()
	writeJSON(w, service)
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has gone
}

func (s *Server) authorized(token string) bool {
	return s.opts.Username == "" || token == s.currentToken()
}

func (s *Server) currentToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token
}

// ExpireTokens makes every client log in again.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = rand.Text()
}
