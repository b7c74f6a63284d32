package nacos_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

type limits struct {
	Rate       int
	A, B, C, D string
	Hosts      []string
}

func (l limits) Validate() error {
	if l.Rate < 0 {
		return errors.New("rate cannot be negative")
	}
	return nil
}

// publish is an operator in the console. An empty text deletes the document.
func (l listing) publish(dataID, group, text string) {
	l.t.Helper()
	check(l.t, realserver.PublishInNacos(l.t.Context(), l.addr, url.Values{"dataId": {dataID}, "group": {group}, "content": {text}}))
}

func (l listing) reader(live **config.Live[limits]) fx.Option {
	return fx.Options(nacos.Module(), config.Set("nacos.addrs", l.addr), config.Set("nacos.register", "false"), config.Set("nacos.timeout", "30s"),
		config.Set("nacos.service", l.service()), config.Set("nacos.config.enabled", "true"), config.Watch("app.limits", limits{}), fx.Populate(live))
}

func TestSettingsComeFromSpringsDataIDsInItsOrder(t *testing.T) {
	l, shared := anyRegistry(t), "db-"+rand.Text()+".properties"
	t.Setenv("LASTCALL_PROFILE", "prod")
	t.Setenv("LASTCALL_APP_LIMITS_D", "env")
	l.publish(shared, "SHARED", "spring.datasource.url=jdbc:x\r\napp.limits.a = sh\\u00e4red\r\napp.limits.b: shared\r\napp.limits.hosts[1]=y\r\napp.limits.hosts[0]=x\r\n")
	l.publish(l.service()+".yaml", "DEFAULT_GROUP", "app: {limits: {b: own, c: own}}")
	l.publish(l.service()+"-prod.yaml", "DEFAULT_GROUP", "app: {limits: {c: prod, d: prod}}")
	var live *config.Live[limits]
	apptest.Start(t, l.reader(&live), config.Set("nacos.config.shared", shared+"?group=SHARED,optional:nacos:none.yaml"))
	if want := (limits{A: "shäred", B: "own", C: "prod", D: "env", Hosts: []string{"x", "y"}}); !reflect.DeepEqual(live.Get(), want) {
		t.Errorf("got %+v", live.Get())
	}
}

func TestAChangeReachesARunningServiceAndABadOneDoesNot(t *testing.T) {
	l := anyRegistry(t)
	publish := func(text string) { l.publish(l.service()+".yaml", "DEFAULT_GROUP", text) }
	publish("app: {limits: {rate: 1}}")
	l.publish(l.service(), "DEFAULT_GROUP", "app: {limits: {a: x}}")
	var live *config.Live[limits]
	app := apptest.Start(t, l.reader(&live))
	logged := func(text string) {
		apptest.Eventually(t, text, func() bool { return strings.Contains(app.Logs(), text) })
	}
	for _, rate := range "2345" {
		began := time.Now()
		publish("app: {limits: {rate: " + string(rate) + "}}")
		apptest.Eventually(t, "the change", func() bool { return live.Get().Rate == int(rate-'0') })
		if t.Log("it took", time.Since(began)); time.Since(began) > 8*time.Second {
			t.Error("it came with the refresh, and not by a push")
		}
	}
	publish("app: {limits: {rate: -1}}")
	logged("rate cannot be negative")
	publish("")
	logged(l.service() + ".yaml has been deleted")
	if live.Get().Rate != 5 {
		t.Errorf("got %+v", live.Get())
	}
	publish("app: {limits: {rate: 6}}\nshutdown: {timeout: 30s}")
	logged(`need a restart" step=nacos.config keys=shutdown.timeout`)
	if live.Get().Rate != 6 {
		t.Errorf("got %+v", live.Get())
	}
}

func TestAStartNeverRunsSilentlyWithoutItsSettings(t *testing.T) {
	var live *config.Live[limits]
	l := anyRegistry(t)
	apptest.WantError(t, apptest.New(t, l.reader(&live)).Start(t.Context()), "there is no "+l.service()+".yaml in the group DEFAULT_GROUP of the Nacos namespace public", "nacos.config.optional")
	apptest.WantError(t, apptest.New(t, l.reader(&live), config.Set("nacos.addrs", "127.0.0.1:1")).Start(t.Context()), "cannot read the settings from Nacos", "refused")
	l.publish(l.service()+".yaml", "DEFAULT_GROUP", "app: {limits: {rte: 1}}")
	apptest.Eventually(t, "Nacos to show the document", func() bool {
		return !strings.Contains(fmt.Sprint(apptest.New(t, l.reader(&live)).Err()), "there is no")
	})
	apptest.WantError(t, apptest.New(t, l.reader(&live)).Start(t.Context()), "unknown setting app.limits.rte (nacos:"+l.service()+".yaml:1)")
	apptest.WantError(t, apptest.New(t, l.reader(&live), config.Set("nacos.config.shared", "none.yaml")).Start(t.Context()), "there is no none.yaml")
}

func TestAnOptionalSourceSaysThatItIsAwayAndCatchesUp(t *testing.T) {
	var away atomic.Bool
	server, l := ownRegistry(t, nacosserver.Options{Intercept: func(context.Context, string) error {
		if away.Load() {
			return errors.New("down for repairs")
		}
		return nil
	}})
	l.publish("orders.yaml", "DEFAULT_GROUP", "app: {limits: {rate: 1}}")
	away.Store(true)
	var live *config.Live[limits]
	app := apptest.Start(t, l.reader(&live), config.Set("nacos.config.optional", "true"))
	wantText(t, app.Logs(), "level=WARN msg=\"starting without settings from Nacos", "down for repairs")
	away.Store(false)
	apptest.Eventually(t, "the settings", func() bool { return live.Get().Rate == 1 })

	away.Store(true)
	server.ResetConnections()
	apptest.Eventually(t, "a warning", func() bool { return strings.Contains(app.Logs(), "keeping the last good ones") })
	l.publish("orders.yaml", "DEFAULT_GROUP", "app: {limits: {rate: 2}}")
	away.Store(false)
	apptest.Eventually(t, "what changed meanwhile", func() bool { return live.Get().Rate == 2 })
}

func TestSettingsAreReadInTheirNamespaceWithALogin(t *testing.T) {
	server, l := ownRegistry(t, nacosserver.Options{Username: "ann", Password: "hunter2"})
	var live *config.Live[limits]
	apptest.WantError(t, apptest.New(t, l.reader(&live)).Start(t.Context()), "set nacos.username")
	resp, err := http.PostForm("http://"+server.Addr()+"/nacos/v1/auth/users/login", url.Values{"username": {"ann"}, "password": {"hunter2"}})
	check(t, err)
	defer resp.Body.Close()
	var login struct{ AccessToken string }
	check(t, json.NewDecoder(resp.Body).Decode(&login))
	check(t, realserver.PublishInNacos(t.Context(), l.addr, url.Values{
		"dataId": {"orders.yaml"}, "group": {"DEFAULT_GROUP"}, "tenant": {"shop"}, "content": {"app: {limits: {rate: 1}}"}, "accessToken": {login.AccessToken},
	}))
	apptest.Start(t, l.reader(&live), config.Set("nacos.namespace", "shop"), config.Set("nacos.username", "ann"), config.Set("nacos.password", "hunter2"))
	if live.Get().Rate != 1 {
		t.Errorf("got %+v", live.Get())
	}
}
