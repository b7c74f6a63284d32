package naming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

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

// requestToken quotes no body in its errors: a gateway may echo the password.
func (c *Cluster) requestToken(ctx context.Context, server Server) (string, error) {
	target := url.URL{Scheme: "http", Host: server.HTTP, Path: "/nacos/v1/auth/users/login"}
	if c.TLS != nil {
		target.Scheme = "https"
	}
	form := url.Values{"username": {c.Username}, "password": {string(c.Password)}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")

	// A bare transport follows no redirect and uses no proxy, so the password
	// goes nowhere else.
	transport := &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true}
	defer transport.CloseIdleConnections() // ends a dial that ctx gave up on
	res, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusUnauthorized || res.StatusCode == http.StatusForbidden {
		return "", ErrDenied
	}
	if res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered with status %d", &target, res.StatusCode)
	}
	var answer struct{ AccessToken string }
	if json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(&answer) != nil || answer.AccessToken == "" {
		return "", errors.New("the answer holds no access token")
	}
	return answer.AccessToken, nil
}
