package node

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podmuster/muster/test/harness"
)

// IP is where pods find a server that runs on the node.
const IP = "10.87.0.1"

// Listen listens at an IP address and port of the test's [Own] node, until the test ends.
func Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	listener, err := inNetwork(network(t), func() (net.Listener, error) { return net.Listen("tcp4", address) })
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Forward leads from an address on the host's loopback to the same on the test's [Own] node, until the test ends.
func Forward(t testing.TB, address string) {
	t.Helper()
	namespace := network(t)
	harness.ProxyAt(t, address, func() (net.Conn, error) {
		return inNetwork(namespace, func() (net.Conn, error) { return net.Dial("tcp4", address) })
	})
}

// Proxy returns a way to the API server that the test can break, and a kubeconfig that takes it.
func Proxy(t testing.TB) (proxy *harness.Proxy, kubeconfig string) {
	t.Helper()
	proxy = harness.NewProxy(t, strings.TrimPrefix(Config(t).Host, "https://"))
	return proxy, EditedKubeconfig(t, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + proxy.Address
	})
}

// network returns the path of the node's network namespace.
func network(t testing.TB) string {
	t.Helper()
	require.True(t, IsOwn(t), "call node.Own first: the shared node's ports are every test's")
	return "/proc/" + output(t, testnode(t, "pid")) + "/ns/net"
}
