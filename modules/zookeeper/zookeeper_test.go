package zookeeper_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/zookeeper"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

var check = apptest.Check

// A tree is a root of the test's own, read with a session of its own.
type tree struct {
	t          *testing.T
	conn       *zk.Conn
	addr, root string
}

type silent struct{}

func (silent) Printf(string, ...any) {}

func treeAt(t *testing.T, addr string) tree {
	conn, _, err := zk.Connect(strings.Split(addr, ","), time.Minute, zk.WithLogger(silent{}))
	check(t, err)
	t.Cleanup(conn.Close)
	return tree{t, conn, addr, "/" + rand.Text()}
}

func sharedTree(t *testing.T) tree {
	addr := os.Getenv("DEVSTACK_ZOOKEEPER")
	if addr == "" {
		t.Skip("needs a real ZooKeeper; use: go run ./test/servers run -- go test ...")
	}
	return treeAt(t, addr)
}

func (tr tree) app() fx.Option {
	return fx.Options(httpserver.Module(), zookeeper.Module(),
		config.Set("zookeeper.addrs", tr.addr), config.Set("zookeeper.root", tr.root), config.Set("zookeeper.service", "orders"),
		config.Set("zookeeper.timeout", "30s"), config.Set("zookeeper.stop_timeout", "10s"))
}

// nodes returns the instances' paths, as soon as the server answers.
func (tr tree) nodes() (paths []string) {
	tr.t.Helper()
	apptest.Eventually(tr.t, "an answer", func() bool {
		children, _, err := tr.conn.Children(tr.root + "/orders")
		for _, child := range children {
			paths = append(paths, tr.root+"/orders/"+child)
		}
		return err == nil
	})
	return paths
}

func (tr tree) want(n int) {
	tr.t.Helper()
	if got := tr.nodes(); len(got) != n {
		tr.t.Fatalf("listed: %v, want %d", got, n)
	}
}

// owner is the session of the only node, or 0.
func (tr tree) owner() int64 {
	for _, node := range tr.nodes() {
		if _, stat, err := tr.conn.Get(node); err == nil {
			return stat.EphemeralOwner
		}
	}
	return 0
}

// pause holds the stop between the deregistration and the wait, while during runs.
func pause(during func()) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "pause", Stage: lifecycle.Registry, After: []string{"zookeeper"}, OnStop: func(context.Context) error {
			during()
			return nil
		}})
	})
}

func TestTheNodeIsThereFromStartUntilTheWaitAndNothingIsLeftBehind(t *testing.T) {
	apptest.NoLeaks(t)
	tr := sharedTree(t)
	for range 20 {
		var during []string
		app := apptest.Start(t, tr.app(), pause(func() { during = tr.nodes() }))
		tr.want(1)
		if _, err := app.Halt(); err != nil || len(during) > 0 {
			t.Fatalf("listed during the wait: %v; error: %v", during, err)
		}
	}
}

func TestADeletedNodeReturnsUnlessTheReplicaIsWithdrawn(t *testing.T) {
	t.Parallel()
	tr := sharedTree(t)
	app := apptest.Start(t, tr.app())
	check(t, tr.conn.Delete(tr.nodes()[0], -1))
	apptest.Eventually(t, "the node is back", func() bool { return tr.owner() != 0 })
	check(t, app.Container.Withdraw(t.Context()))
	tr.want(0)
	check(t, app.Container.Restore(t.Context()))
	tr.want(1)
}

func TestSpringCloudReadsOurNodeAndWeReadItsOwn(t *testing.T) {
	t.Parallel()
	realserver.Require(t, realserver.ZooKeeper) // Curator is installed with it
	tr := sharedTree(t)
	var billing *http.Client
	app := apptest.Start(t, tr.app(), config.Set("zookeeper.metadata", `note=say "hi"`),
		client.Module("billing"), fx.Populate(fx.Annotate(&billing, fx.ParamTags(`name:"billing"`))))
	addr := app.Container.Addr("http").String()
	_, port, _ := strings.Cut(addr, ":")
	out, err := exec.CommandContext(t.Context(), "java", "-cp", realserver.CuratorClassPath(), "testdata/Caller.java", tr.addr, tr.root, port).CombinedOutput()
	if want := fmt.Sprintf(`found http://%s {instance_status=UP, note=say "hi", weight=1}`, addr); err != nil || !strings.Contains(string(out), want) {
		t.Fatalf("%v; want %s in:\n%s", err, want, out)
	}
	apptest.Eventually(t, "a call reaches billing", func() bool {
		resp, err := billing.Get("http://billing/")
		return err == nil && resp.Body.Close() == nil
	})
}

func TestSpringCloudCallsAnHTTPSServerWithTLS(t *testing.T) {
	t.Parallel()
	realserver.Require(t, realserver.ZooKeeper) // Curator is installed with it
	tr := sharedTree(t)
	_, cert, key := apptest.Certs(t)
	app := apptest.Start(t, tr.app(), config.Set("http.tls.cert_file", cert), config.Set("http.tls.key_file", key))
	out, err := exec.CommandContext(t.Context(), "java", "-cp", realserver.CuratorClassPath(), "testdata/Caller.java", tr.addr, tr.root, "1").CombinedOutput()
	_, port, _ := strings.Cut(app.Container.Addr("http").String(), ":")
	if want := fmt.Sprintf("https://127.0.0.1:%s has the sslPort %s", port, port); err != nil || !strings.Contains(string(out), want) {
		t.Fatalf("%v; want %s in:\n%s", err, want, out)
	}
}

func TestAWeightThatSpringCloudCannotReadIsWarnedOf(t *testing.T) {
	t.Parallel()
	for weight, want := range map[string]bool{"0": true, "0.5": true, "2.5": true, "1": false, "10000": false} {
		app := apptest.Start(t, sharedTree(t).app(), config.Set("zookeeper.weight", weight))
		if warned := strings.Contains(app.Logs(), "Spring Cloud callers take this weight for 1"); warned != want {
			t.Errorf("weight %s: warned %v", weight, warned)
		}
	}
}

func TestALostSessionIsReplacedWhileServingAndNeverAfterDeregistration(t *testing.T) {
	t.Parallel()
	server := realserver.ForTest(t, realserver.ZooKeeper, realserver.Options{})
	tr := treeAt(t, server.Addr())
	app := apptest.Start(t, tr.app(), config.Set("zookeeper.session_timeout", "2s"))
	first := tr.owner()
	kill := func() {
		tr.conn.Close() // a server that is starting can take a connection and never answer it
		check(t, server.Kill())
	}
	restart := func() {
		check(t, server.Restart(t.Context()))
		tr.conn = treeAt(t, server.Addr()).conn
	}
	kill()
	apptest.Eventually(t, "the session is given up", func() bool { return strings.Contains(app.Logs(), "retrying") })
	restart()
	apptest.Eventually(t, "a new session has the node", func() bool { now := tr.owner(); return now != 0 && now != first })
	tr.want(1)

	kill()
	apptest.WantError(t, app.Container.Withdraw(t.Context()), "deregistration", "until its session expires")
	restart()
	apptest.Eventually(t, "the node expires", func() bool { return len(tr.nodes()) == 0 })
	_, err := app.Halt()
	check(t, err)
	tr.want(0)
}

func TestAFrozenServerFailsTheStartAndDoesNotHoldUpTheDrain(t *testing.T) {
	t.Parallel()
	server := realserver.ForTest(t, realserver.ZooKeeper, realserver.Options{})
	tr := treeAt(t, server.Addr())
	app := apptest.Start(t, tr.app(), config.Set("zookeeper.stop_timeout", "500ms"))
	check(t, server.Freeze())
	err := apptest.New(t, tr.app(), config.Set("zookeeper.timeout", "500ms")).Start(t.Context())
	apptest.WantError(t, err, server.Addr(), "no answer")
	report, _ := app.Halt()
	for _, step := range report.Steps {
		if (step.Outcome == lifecycle.OK) == (step.Name == "zookeeper") {
			t.Errorf("%+v", step)
		}
	}
}

func TestAnACLDemandsThePassword(t *testing.T) {
	t.Parallel()
	tr := sharedTree(t)
	_, err := tr.conn.Create(tr.root, nil, zk.FlagPersistent, append(zk.DigestACL(zk.PermAll, "app", "right"), zk.WorldACL(zk.PermRead)...))
	check(t, err)
	login := func(password string) fx.Option {
		return fx.Options(tr.app(), config.Set("zookeeper.username", "app"), config.Set("zookeeper.password", password))
	}
	err = apptest.New(t, login("hunter2")).Start(t.Context())
	if apptest.WantError(t, err, "ZooKeeper", "check zookeeper.username"); strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the password is in: %v", err)
	}
	apptest.Start(t, login("right"))
	if _, err := tr.conn.Set(tr.nodes()[0], nil, -1); err == nil {
		t.Error("anyone can change the node")
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	server := realserver.ForTest(t, realserver.ZooKeeper, realserver.Options{TLS: &realserver.TLS{CA: ca, Cert: cert, Key: key}})
	tr := tree{addr: server.Addr(), root: "/services"}
	secure := func(files config.TLS) fx.Option {
		return fx.Options(tr.app(), config.Adjust("zookeeper", func(c *zookeeper.Config) { c.TLS = files }))
	}
	apptest.WantError(t, apptest.New(t, secure(config.TLS{Enabled: true})).Start(t.Context()), "unknown authority")
	_, err := apptest.Start(t, secure(config.TLS{CAFile: ca, CertFile: cert, KeyFile: key})).Halt()
	check(t, err)
}

func TestAMistakeFailsTheStartAndNamesTheFix(t *testing.T) {
	t.Parallel()
	app := tree{addr: "127.0.0.1:1", root: "/services"}.app()
	for want, setting := range map[string]string{
		"127.0.0.1:1: connect: connection refused": "weight=1",
		"set zookeeper.service":                    "service=",
		"one element of a path":                    "service=a/b",
		"a chroot goes into root":                  "addrs=127.0.0.1:1/app",
		"such as /services":                        "root=services/",
		"set both":                                 "username=app",
		"from 1s to 1h":                            "session_timeout=10ms",
		"weight is -1":                             "weight=-1",
	} {
		key, value, _ := strings.Cut(setting, "=")
		apptest.WantError(t, apptest.New(t, app, config.Set("zookeeper."+key, value)).Start(t.Context()), want)
	}
}
