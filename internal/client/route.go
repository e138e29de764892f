package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/transport"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/daemon/httpserver"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/kube/kubeconfig"
	"github.com/podmuster/muster/internal/kube/tunnel"
	"github.com/podmuster/muster/internal/text"
)

// Where a server is looked for when no flag names one.
const (
	ServerVariable    = "MUSTER_SERVER"
	NamespaceVariable = "MUSTER_NAMESPACE"
	DefaultServer     = "http://127.0.0.1:7420"
)

const localTimeout = 2 * time.Second

// Config holds the command line's flags that choose a server.
type Config struct {
	Server, MusterNamespace string
	Kubeconfig, Context     string
	Token, Authority        string
	// LocalServer is the URL at which to look for `muster serve`.
	LocalServer string
}

// route is a way to a server.
type route struct {
	url string
	// address names the server to a person, so it has no password.
	address   string
	transport http.RoundTripper
}

func (r route) client() *http.Client {
	return &http.Client{Transport: r.transport, CheckRedirect: tunnel.NoRedirects}
}

// route chooses between a server that the user named, a local one and an installed one.
func (c Config) route(ctx context.Context, stderr io.Writer) (route, error) {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return route{}, errors.New("--token: a token has no spaces, line breaks or characters outside ASCII")
	}
	if named := cmp.Or(c.Server, os.Getenv(ServerVariable)); named != "" {
		return direct(named, c.Token, c.Authority)
	}
	if c.Authority != "" {
		return route{}, fmt.Errorf("--certificate-authority needs --server or %s", ServerVariable)
	}
	namespace := cmp.Or(c.MusterNamespace, os.Getenv(NamespaceVariable), tunnel.DefaultNamespace)
	if err := spec.ValidateNamespace(namespace); err != nil {
		return route{}, fmt.Errorf("--muster-namespace or %s: %w", NamespaceVariable, err)
	}
	local, err := direct(c.LocalServer, c.Token, "")
	if err != nil {
		return route{}, err
	}
	chosen := c.Kubeconfig != "" || c.Context != ""
	if !chosen && answers(ctx, c.LocalServer) {
		return local, nil
	}

	installed, err := c.installed(ctx, namespace)
	switch {
	case err == nil:
		return installed, nil
	case ctx.Err() != nil:
		return route{}, ctx.Err()
	case errors.Is(err, tunnel.ErrNotServing):
		return route{}, err
	case chosen && answers(ctx, c.LocalServer):
		// After any other error, Muster may well be installed there, and the local server may serve another Kubernetes.
		if !errors.Is(err, tunnel.ErrNotInstalled) {
			return route{}, fmt.Errorf("%w\nTo use the local server instead, pass --server %s", err, local.address)
		}
		text.Say(stderr, "Using the local server at %s, since none is installed in namespace %s.", local.address, namespace)
		return local, nil
	default:
		return route{}, fmt.Errorf("no Muster server answers at %s, and none was found in Kubernetes (%w)\n"+
			"Start one with `muster serve`, install one with the Helm chart (see docs/deploy.md), or name yours with --server or --muster-namespace",
			local.address, err)
	}
}

func (c Config) installed(ctx context.Context, namespace string) (route, error) {
	config, err := kubeconfig.REST(c.Kubeconfig, c.Context)
	if err != nil {
		return route{}, err
	}
	address := fmt.Sprintf("namespace %s of %s", namespace, config.Host)
	through, err := tunnel.Open(ctx, config, namespace, c.Token)
	if err != nil {
		return route{}, fmt.Errorf("%s: %w", address, err)
	}
	return route{url: tunnel.URL, address: address, transport: through}, nil
}

// answers reports whether Muster, and not some other program, is at a URL. It sends no token.
func answers(ctx context.Context, server string) bool {
	probe, err := direct(server, "", "")
	if err != nil {
		return false
	}
	defer utilnet.CloseIdleConnectionsFor(probe.transport)
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	// A server that is still starting counts.
	health := grpchealth.NewClient(probe.client(), probe.url, connect.WithReadMaxBytes(1<<10))
	_, err = health.Check(ctx, &grpchealth.CheckRequest{Service: musterv1connect.ClusterServiceName})
	return err == nil
}

// direct is the route to a URL. The kubeconfig's credentials never take it: whoever runs that server
// could use them against Kubernetes.
func direct(address, token, authority string) (route, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return route{}, fmt.Errorf("--server and %s take a URL such as %s", ServerVariable, DefaultServer)
	}
	base := http.DefaultTransport.(*http.Transport).Clone()
	if httpserver.IsLoopbackHost(u.Hostname()) {
		base.Proxy = nil
	} else if token != "" && u.Scheme != "https" {
		return route{}, fmt.Errorf("refusing to send --token to %s in the clear; use https://, or leave out --server to go through the kubeconfig", u.Redacted())
	}
	if authority != "" {
		if u.Scheme != "https" {
			return route{}, errors.New("--certificate-authority needs a server whose URL starts with https://")
		}
		roots, err := readAuthority(authority)
		if err != nil {
			return route{}, fmt.Errorf("--certificate-authority: %w", err)
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	r := route{url: u.String(), address: u.Redacted(), transport: base}
	if token != "" {
		r.transport = transport.NewBearerAuthRoundTripper(token, base)
	}
	return r, nil
}

func readAuthority(file string) (*x509.CertPool, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
