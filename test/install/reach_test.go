package install

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	statusdName = "muster-statusd." + home + ".svc"
	natsName    = "muster-nats." + home + ".svc"
)

// service connects to one of Muster's Services from the node, as a pod would.
type service struct {
	t        *testing.T
	ip, port string
}

func serviceNamed(t *testing.T, name string) service {
	t.Helper()
	found, err := node.Client(t).CoreV1().Services(home).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return service{t, found.Spec.ClusterIP, strconv.Itoa(int(found.Spec.Ports[0].Port))}
}

// Dial ignores the address. Closing the connection ends the relay.
func (s service) Dial(_, _ string) (net.Conn, error) {
	relay := node.Command(s.t, "busybox", "nc", s.ip, s.port)
	near, far := net.Pipe()
	input, err := relay.StdinPipe()
	if err != nil {
		return nil, err
	}
	relay.Stdout = far
	if err := relay.Start(); err != nil {
		return nil, errors.Join(err, near.Close())
	}
	go func() {
		_, _ = io.Copy(input, far) // Either side's end, clean or not, ends both.
		input.Close()
	}()
	go func() {
		_ = relay.Wait()
		far.Close()
	}()
	return near, nil
}

// bearer adds its token, if it has one.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(request)
}

func rpc(t *testing.T, layout layout, token string) musterv1connect.ClusterServiceClient {
	t.Helper()
	statusd := serviceNamed(t, "muster-statusd")
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return statusd.Dial(network, address)
		},
	}
	transport.TLSClientConfig = trusting(layout.authority(t), statusdName)
	return musterv1connect.NewClusterServiceClient(&http.Client{Transport: bearer{token, transport}}, "https://"+statusdName)
}

func trusting(authority []byte, host string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: host}
	config.RootCAs.AppendCertsFromPEM(authority)
	return config
}

func subscriber(t *testing.T, layout layout) jetstream.JetStream {
	t.Helper()
	servers := serviceNamed(t, "muster-nats")
	conn, err := nats.Connect("tls://"+servers.ip,
		nats.SetCustomDialer(servers), nats.Secure(trusting(layout.authority(t), natsName)),
		nats.UserInfo("subscriber", secret(t, "subscriber")), nats.Timeout(harness.Patience), nats.NoReconnect())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

// portForward does what kubectl's does, and returns the local address.
func portForward(t *testing.T, pod string, port int) string {
	t.Helper()
	transport, upgrader, err := spdy.RoundTripperFor(node.Config(t))
	require.NoError(t, err)
	address := node.Client(t).CoreV1().RESTClient().Post().Namespace(home).Resource("pods").Name(pod).SubResource("portforward").URL()
	dialer := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)

	ready := make(chan struct{})
	forwarder, err := portforward.NewOnAddressesForStreaming(dialer, []string{"127.0.0.1"}, []string{fmt.Sprint(":", port)},
		t.Context().Done(), ready, io.Discard, io.Discard)
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-ended:
		require.Fail(t, "the port-forward ended", err)
	}
	ports, err := forwarder.GetPorts()
	require.NoError(t, err)
	return fmt.Sprint("localhost:", ports[0].Local)
}
