package naming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
)

const (
	loginV3 = "v3/auth/user/login"
	loginV1 = "v1/auth/users/login"
)

var errRefusedLogin = fmt.Errorf("%w; check nacos.username and nacos.password", errDenied)

// login gets an access token from the server's HTTP port, if there is a user.
func (c *Conn) login(ctx context.Context) error {
	if c.cluster.Username == "" {
		return nil
	}
	token, err := c.cluster.requestToken(ctx, c.server)
	if err != nil {
		return fmt.Errorf("log in as %q: %w", c.cluster.Username, err)
	}
	c.token.Store(&token)
	return nil
}

// requestToken tries the login of Nacos 3, and then that of Nacos 2. Nacos 2
// answers the first with 404, but a gateway may answer a path that it does not
// know with anything. So only a token, or Nacos's own refusal, settles it.
func (c *Cluster) requestToken(ctx context.Context, server Server) (string, error) {
	answer, err := c.postLogin(ctx, server, loginV3)
	if err != nil {
		return "", err
	}
	if answer.token == "" && !answer.refused {
		older, err := c.postLogin(ctx, server, loginV1)
		if err != nil {
			return "", err
		}
		if !older.noSuchPath() && !older.masked {
			answer = older
		}
	}
	return answer.token, answer.err()
}

// A loginAnswer keeps nothing of a body but its token: a gateway may echo the password.
type loginAnswer struct {
	url     string
	status  int
	token   string
	refused bool // in the words of a Nacos server
	masked  bool // Nacos 3 gives one answer for every failure of the v1 API
}

func (a loginAnswer) noSuchPath() bool {
	return a.status == http.StatusNotFound || a.status == http.StatusGone || a.status == http.StatusNotImplemented
}

func (a loginAnswer) err() error {
	switch {
	case a.token != "":
		return nil
	case a.refused || a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		return errRefusedLogin
	case a.noSuchPath():
		return fmt.Errorf("%s answered with status %d, and there is no %s either; check nacos.context_path", a.url, a.status, loginV1)
	case a.status != http.StatusOK:
		return fmt.Errorf("%s answered with status %d", a.url, a.status)
	}
	return errors.New("the answer holds no access token")
}

func (c *Cluster) postLogin(ctx context.Context, server Server, route string) (loginAnswer, error) {
	target := url.URL{Scheme: "http", Host: server.HTTP, Path: path.Join("/", c.ContextPath, route)}
	if c.TLS != nil {
		target.Scheme = "https"
	}
	form := url.Values{"username": {c.Username}, "password": {string(c.Password)}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return loginAnswer{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")

	// A bare transport follows no redirect and uses no proxy, so the password
	// goes nowhere else.
	transport := &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true}
	defer transport.CloseIdleConnections() // ends a dial that ctx gave up on
	res, err := transport.RoundTrip(req)
	if err != nil {
		return loginAnswer{}, err
	}
	defer res.Body.Close()

	answer, body := loginAnswer{url: target.String(), status: res.StatusCode}, io.LimitReader(res.Body, 1<<20)
	if res.StatusCode == http.StatusOK {
		var content struct{ AccessToken string }
		_ = json.NewDecoder(body).Decode(&content) // any other body has no token
		answer.token = content.AccessToken
	} else {
		text, _ := io.ReadAll(body) // the status counts even if the body is cut short
		answer.refused = isRefusal(res.StatusCode, string(text), c.Username)
		answer.masked = strings.Contains(string(text), "Handle API Compatibility failed")
	}
	return answer, nil
}

// isRefusal knows a refused login by its words. Alibaba's server sends some
// refusals with status 500, as it does when its database is down.
func isRefusal(status int, body, username string) bool {
	body = strings.ToLower(html.UnescapeString(body))
	has := func(words string) bool { return strings.Contains(body, words) }
	switch status {
	case http.StatusForbidden: // from Nacos 2 and r-nacos
		return has("user not found!") || has("unknown user!")
	case http.StatusInternalServerError:
		// Nacos 2 names an unknown user. In Nacos 3 a wrong password is an
		// exception without a message, where a failed database has one.
		return has("user "+strings.ToLower(username)+" not found") || has(`"message":"no message available"`)
	}
	return false
}
