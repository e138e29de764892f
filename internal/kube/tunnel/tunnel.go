// Package tunnel reaches an installed statusd through the Kubernetes API server, by a port-forward that
// stays inside the process.
package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// URL stands for statusd in the requests that go through a tunnel. It is never resolved.
const URL = "https://muster-statusd.invalid"

const (
	// connectTimeout is for one replica.
	connectTimeout = 10 * time.Second
	// A tunnel has several hops, any of which can drop it without a word.
	pingAfter, pingTimeout = 10 * time.Second, 10 * time.Second
)

// Tunnel is an http.RoundTripper that presents the user's credentials to statusd. When its connection
// breaks, the next request makes another, to whichever replica is ready.
type Tunnel struct {
	replicas  *replicas
	tls       *tls.Config
	transport *http.Transport
	// authorized is transport, with the token.
	authorized http.RoundTripper
	// first is the connection that Open made, until a request takes it.
	first atomic.Pointer[tls.Conn]
}

// Open connects to the statusd in a namespace. A token, if given, replaces the kubeconfig's credentials
// towards statusd.
func Open(ctx context.Context, config *rest.Config, namespace, token string) (*Tunnel, error) {
	forwarding, presented := credentials(config, token)
	t := &Tunnel{}
	var err error
	if t.replicas, err = newReplicas(forwarding, namespace); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if t.tls, err = innerTLS(presented); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	t.transport = &http.Transport{
		DialTLSContext: t.dial, ForceAttemptHTTP2: true,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}
	if t.authorized, err = rest.HTTPWrappersForConfig(presented, t.transport); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	first, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	t.first.Store(first)
	return t, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Tunnel) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.authorized.RoundTrip(request.Clone(request.Context())) // An exec plugin's wrapper writes to the request.
}

// CloseIdleConnections makes the next request connect again, and so present a renewed certificate.
func (t *Tunnel) CloseIdleConnections() {
	if conn := t.first.Swap(nil); conn != nil {
		_ = conn.Close()
	}
	t.transport.CloseIdleConnections()
}

func (t *Tunnel) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if conn := t.first.Swap(nil); conn != nil {
		return conn, nil
	}
	conn, err := t.connect(ctx)
	if err != nil {
		// This is how callers know that nothing was sent.
		return nil, &net.OpError{Op: "dial", Net: "port-forward", Err: err}
	}
	return conn, nil
}

// connect tries each replica in turn.
func (t *Tunnel) connect(ctx context.Context) (*tls.Conn, error) {
	var failures []error
	for pod, err := range t.replicas.all(ctx) {
		if errors.Is(err, ErrForbidden) {
			return nil, fmt.Errorf("%w\nIf Muster is installed there, %s", err, t.replicas.howToGetIn(ctx))
		}
		if err != nil {
			return nil, err
		}
		// clientcmd sets Insecure only if the kubeconfig says so, and Kubernetes' own TLS is verified otherwise.
		if !rest.IsConfigTransportTLS(*t.replicas.config) {
			return nil, fmt.Errorf("refusing to send credentials through %s, which is not TLS; use a kubeconfig with an https server", t.replicas.config.Host)
		}
		if !serving(pod) {
			failures = append(failures, fmt.Errorf("pod %s is not ready", pod.Name))
			continue
		}
		conn, err := t.handshake(ctx, pod.Name)
		if err == nil {
			return conn, nil
		}
		if t.replicas.mayNotForward(ctx, pod.Name) {
			return nil, fmt.Errorf("%w: you may not port-forward to it\nTo use Muster, %s", ErrNotServing, t.replicas.howToGetIn(ctx))
		}
		failures = append(failures, fmt.Errorf("pod %s: %w", pod.Name, err))
	}
	if len(failures) == 0 {
		return nil, ErrNotInstalled
	}
	return nil, fmt.Errorf("%w:\n%w", ErrNotServing, errors.Join(failures...))
}

func (t *Tunnel) handshake(ctx context.Context, pod string) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	forwarded, err := forward(ctx, t.replicas.config, t.replicas.portForwardURL(pod))
	if err != nil {
		return nil, err
	}
	conn := tls.Client(forwarded, t.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		err = forwarded.explain(err)
		_ = forwarded.Close()
		return nil, err
	}
	return conn, nil
}
