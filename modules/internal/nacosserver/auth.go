package nacosserver

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

// The actions that a request needs, as in [Options.Permissions].
const (
	read  = "r"
	write = "w"
)

// login refuses with the statuses and words of Alibaba's server.
func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	const wrongPassword = "User not found! Please check user exist or password is right!"
	username, password := r.FormValue("username"), r.FormValue("password")
	switch {
	case s.opts.Username == "" || username == s.opts.Username && password == s.opts.Password:
		writeJSON(w, map[string]any{constant.KEY_ACCESS_TOKEN: s.currentToken(), constant.KEY_TOKEN_TTL: 18000})
	case username != s.opts.Username:
		http.Error(w, "caused: User "+username+" not found;", http.StatusInternalServerError)
	case s.opts.API == V1:
		http.Error(w, wrongPassword, http.StatusForbidden)
	default:
		http.Error(w, wrongPassword, http.StatusInternalServerError)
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
