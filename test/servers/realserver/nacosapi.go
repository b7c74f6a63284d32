package realserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// These functions use the HTTP API of any Nacos, so that what a test sees does
// not depend on the gRPC client that it tests.

// NacosInstances lists what callers find under query's serviceName, groupName
// and namespaceId. Nacos 3 lists one clusterName, which is DEFAULT unless given.
func NacosInstances(ctx context.Context, addr string, query url.Values) ([]model.Instance, error) {
	body, err := askNacos(ctx, http.MethodGet, addr, query, "v3/client/ns/instance/list", "v1/ns/instance/list")
	if err != nil {
		return nil, err
	}
	var answer struct{ Data, Hosts []model.Instance } // of v3, and of v1
	err = json.Unmarshal(body, &answer)
	return append(answer.Data, answer.Hosts...), err
}

// NacosUpdate sets enabled or weight for query's ip and port, as an operator does.
func NacosUpdate(ctx context.Context, addr string, query url.Values) error {
	_, err := askNacos(ctx, http.MethodPut, addr, query, "v3/admin/ns/instance", "v1/ns/instance")
	return err
}

// NacosLogin returns an accessToken for the queries of the other functions.
func NacosLogin(ctx context.Context, addr, username, password string) (string, error) {
	query := url.Values{"username": {username}, "password": {password}}
	body, err := askNacos(ctx, http.MethodPost, addr, query, "v3/auth/user/login", "v1/auth/users/login")
	if err != nil {
		return "", err
	}
	var answer struct{ AccessToken string }
	err = json.Unmarshal(body, &answer)
	return answer.AccessToken, err
}

// askNacos uses the path v1 on a server that does not have v3.
func askNacos(ctx context.Context, method, addr string, query url.Values, v3, v1 string) ([]byte, error) {
	ask := func(path string) (int, []byte, error) {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+addr+"/nacos/"+path+"?"+query.Encode(), nil)
		if err != nil {
			return 0, nil, err
		}
		req.Close = true
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			return 0, nil, err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		return res.StatusCode, body, err
	}
	status, body, err := ask(v3)
	if status == http.StatusNotFound || status == http.StatusNotImplemented {
		status, body, err = ask(v1)
	}
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("the registry at %s answered %d: %s", addr, status, body)
	}
	return body, err
}

// PublishInNacos stores a document of settings, or for an empty content deletes it, as an operator
// would. form holds dataId, group and content, and may hold tenant.
func PublishInNacos(ctx context.Context, addr string, form url.Values) error {
	method := http.MethodPost
	if form.Get("content") == "" {
		method = http.MethodDelete
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+addr+"/nacos/v1/cs/configs?"+form.Encode(), nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("publish %s: %s", form.Get("dataId"), resp.Status)
	}
	return nil
}
