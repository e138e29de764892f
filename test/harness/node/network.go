package node

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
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
	listener, err := net.Listen("tcp4", address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	carry := func(outer net.Conn) {
		defer outer.Close()
		inner, err := inNetwork(namespace, func() (net.Conn, error) { return net.Dial("tcp4", address) })
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(inner, outer) // Either side's end, clean or not, ends both.
			inner.Close()
		}()
		_, _ = io.Copy(outer, inner)
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			go carry(outer)
		}
	}()
}

// network returns the path of the node's network namespace.
func network(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, ownKubeconfig(t), "call node.Own first: the shared node's ports are every test's")
	return "/proc/" + output(t, testnode(t, "pid")) + "/ns/net"
}
