package nacosserver

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

const loginV1 = "v1/auth/users/login"

// The actions that a request needs, as in [Options.Permissions].
const (
	read  = "r"
	write = "w"
)

// login refuses with the statuses and words of Alibaba's server: those of 2.5.1
// if it has the v1 API only, and otherwise those of 3.0.3.
func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	username, password := r.FormValue("username"), r.FormValue("password")
	known := username == s.opts.Username
	switch {
	case s.opts.Username == "" || known && password == s.opts.Password:
		writeJSON(w, map[string]any{constant.KEY_ACCESS_TOKEN: s.currentToken(), constant.KEY_TOKEN_TTL: 18000})
	case s.opts.API == V1 && known:
		http.Error(w, "user not found!", http.StatusForbidden)
	case s.opts.API == V1:
		http.Error(w, "caused: User "+username+" not found;", http.StatusInternalServerError)
	case strings.HasSuffix(r.URL.Path, loginV1):
		http.Error(w, `{"message":"Handle API Compatibility failed, please see log for detail."}`, http.StatusInternalServerError)
	case known:
		http.Error(w, `{"message":"No message available"}`, http.StatusInternalServerError)
	default:
		http.Error(w, `{"message":"Access Denied"}`, http.StatusForbidden)
	}
}

func (s *Server) authorize(token, action string) error {
	switch {
	case s.opts.Username == "":
		return nil
	case token != s.currentToken():
		return errors.New("the access token is missing or has expired")
	case s.opts.Permissions != "" && !strings.Contains(s.opts.Permissions, action):
		return errors.New("authorization failed")
	}
	return nil
}

// guard serves a request only if its token permits the action.
func (s *Server) guard(action string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.authorize(r.FormValue(constant.KEY_ACCESS_TOKEN), action); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next(w, r)
	}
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
