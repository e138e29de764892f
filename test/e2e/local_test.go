package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/transport"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/browser"
	"github.com/podmuster/muster/test/harness/inprocess"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

// newcomer is a user of the machine who has set nothing but KUBECONFIG.
type newcomer struct {
	t                           *testing.T
	home, kubeconfig, namespace string
}

func newNewcomer(t *testing.T) newcomer {
	t.Parallel()
	return newcomer{t: t, home: t.TempDir(), kubeconfig: node.Kubeconfig(t), namespace: node.Namespace(t)}
}

// inAnotherKubernetes returns the same user, in a context whose Kubernetes has nothing in it.
func (n newcomer) inAnotherKubernetes() newcomer {
	api := httptest.NewServer(http.NotFoundHandler())
	n.t.Cleanup(api.Close)
	n.kubeconfig = filepath.Join(n.t.TempDir(), "kubeconfig")
	require.NoError(n.t, os.WriteFile(n.kubeconfig, []byte(`
current-context: a
clusters: [{name: k, cluster: {server: "`+api.URL+`"}}]
contexts: [{name: a, context: {cluster: k}}]`), 0o600))
	return n
}

func (n newcomer) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(harness.Program(n.t, "cmd/"+program), args...)
	command.Env = []string{"HOME=" + n.home, "KUBECONFIG=" + n.kubeconfig}
	return command
}

// serve returns once the server has printed its link.
func (n newcomer) serve(flags ...string) (_ *harness.Process, link string) {
	p := harness.Start(n.t, n.command("muster", append([]string{"serve", "--namespaces", n.namespace}, flags...)...))
	p.Stdout.Await(n.t, "\n")
	return p, strings.TrimSpace(strings.TrimPrefix(p.Stdout.String(), "The web page is at "))
}

func (n newcomer) run(exitCode int, args ...string) string {
	n.t.Helper()
	p := harness.Start(n.t, n.command("muster", args...))
	require.Equal(n.t, exitCode, p.Wait(n.t), p.Text())
	return strings.TrimSpace(p.Text())
}

func (n newcomer) launch(server *harness.Process, name string) {
	require.NoError(n.t, server.AwaitReady(strings.TrimPrefix(n.run(0, "local", "url"), "http://")))
	// No node has so many, so the cluster waits and costs nothing.
	n.run(0, "launch", name, "-n", n.namespace, "--image", node.Image("busybox"), "--gpus", "999", "-d")
}

func assertAPIRefusesStrangers(t *testing.T, url string) {
	for _, client := range []*http.Client{http.DefaultClient, {Transport: transport.NewBearerAuthRoundTripper("wrong", http.DefaultTransport)}} {
		rpc := musterv1connect.NewClusterServiceClient(client, url)
		_, err := rpc.LaunchCluster(t.Context(), &musterv1.LaunchClusterRequest{})
		assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err), err)
		_, err = rpc.ListClusters(t.Context(), &musterv1.ListClustersRequest{})
		assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err), err)
	}
	status, _ := harness.Get(url + "/healthz")
	assert.Equal(t, http.StatusOK, status)
}

func assertNATSRefusesStrangers(t *testing.T, address string) {
	for _, token := range []string{"", "wrong"} {
		conn, err := nats.Connect(address, nats.Token(token), nats.Timeout(harness.Patience))
		conn.Close()
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestAnotherUserOfTheMachineIsRefused(t *testing.T) {
	t.Run("serve", func(t *testing.T) {
		u := muster.NewUser(t)
		assertAPIRefusesStrangers(t, u.Server.URL())
		assertNATSRefusesStrangers(t, u.Server.NATSAddress)
	})
	t.Run("serve with --auth", func(t *testing.T) {
		n, address, natsAddress := newNewcomer(t), harness.FreeAddress(t), harness.FreeAddress(t)
		server := harness.Start(t, n.command("muster", "serve", "--auth", "--namespaces", n.namespace, "--listen", address, "--nats-listen", natsAddress))
		require.NoError(t, server.AwaitReady(address))
		assertNATSRefusesStrangers(t, natsAddress)
		conn, err := nats.Connect(n.run(0, "local", "nats"), nats.Timeout(harness.Patience))
		require.NoError(t, err)
		conn.Close()
	})
	t.Run("statusd", func(t *testing.T) {
		n, address := newNewcomer(t), harness.FreeAddress(t)
		server := harness.Start(t, n.command("statusd", "--nats", inprocess.NATS(t), "--listen", address))
		require.NoError(t, server.AwaitReady(address))
		assertAPIRefusesStrangers(t, "http://"+address)
		assert.Contains(t, n.run(0, "status", "--server", address), "No clusters found")
		assert.Contains(t, n.run(1, "status"), "used only when it is named")
	})
}

func TestACommandActsOnTheCurrentContext(t *testing.T) {
	here := newNewcomer(t)
	there := here.inAnotherKubernetes()
	server, _ := here.serve()
	here.launch(server, "train")
	assert.Contains(t, there.run(1, "down", "train", "-n", here.namespace), "no Muster server was found for this context")

	// The default ports are taken, and a second server needs no flag for that.
	there.serve()
	assert.Contains(t, there.run(0, "status", "-A"), "No clusters found")
	assert.Contains(t, here.run(0, "status", "train", "-n", here.namespace), "INIT")
	assert.Contains(t, here.run(0, "__complete", "down", "-n", here.namespace, ""), "train")
	assert.Contains(t, here.run(0, "backup", filepath.Join(t.TempDir(), "backup")), "Saved 1 clusters")
	_, natsAddress, _ := strings.Cut(there.run(0, "local", "nats"), "@")
	assert.Contains(t, here.run(0, "backup", filepath.Join(t.TempDir(), "backup"), "--nats", natsAddress), "Saved 0 clusters")
	here.run(0, "down", "train", "-n", here.namespace)

	server.Kill()
	assert.Contains(t, here.run(1, "status"), "no Muster server was found for this context")
	assert.Contains(t, here.run(1, "backup", filepath.Join(t.TempDir(), "backup")), "with --data")
}

func TestARestartEndsAMadeTokenAndItsUserCarriesOn(t *testing.T) {
	n := newNewcomer(t)
	flags := []string{"--listen", harness.FreeAddress(t), "--nats-listen", harness.FreeAddress(t)}
	server, link := n.serve(flags...)
	url, token, _ := strings.Cut(link, "/#token=")
	require.NotEmpty(t, token)
	n.launch(server, "before")
	watch := harness.Start(t, n.command("muster", "status", "-w", "-n", n.namespace))
	watch.Stdout.Await(t, "before")
	page := browser.Open(t)
	page.Go(link)
	page.AwaitAll("#rows .name", "before")
	assert.Equal(t, url+"/#/", page.Eval("location.href"))

	server.Kill()
	assert.NotContains(t, server.Stderr.String(), token)
	server, link = n.serve(flags...)
	n.launch(server, "after")
	watch.Stdout.Await(t, "after")
	page.Await("#rejected", "The token was refused")

	// The new link, opened in another tab, signs this one in too.
	page.OpenTab(link)
	page.Show()
	page.AwaitAll("#rows .name", "after", "before")
	n.run(0, "down", "before", "after", "-n", n.namespace)
}
