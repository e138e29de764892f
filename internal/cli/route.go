package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/kube/kubeconfig"
	"github.com/podmuster/muster/internal/kube/tunnel"
)

const (
	serverVariable    = "MUSTER_SERVER"
	namespaceVariable = "MUSTER_NAMESPACE"
	defaultServer     = "http://127.0.0.1:7420"

	localTimeout = 2 * time.Second
)

// route is a way to a server.
type route struct {
	url string
	// address names the server to a person, so it has no password.
	address   string
	transport transport
}

type transport interface {
	http.RoundTripper
	CloseIdleConnections()
}

// client never follows a redirect, which would take the credentials along.
func (r route) client() *http.Client {
	return &http.Client{Transport: r.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// route chooses between a server that the user named, a local one and an installed one.
func (o *options) route(ctx context.Context, stderr io.Writer) (route, error) {
	if strings.ContainsFunc(o.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return route{}, errors.New("--token: a token has no spaces, line breaks or characters outside ASCII")
	}
	if named := cmp.Or(o.server, os.Getenv(serverVariable)); named != "" {
		return direct(named, o.token, o.authority)
	}
	if o.authority != "" {
		return route{}, fmt.Errorf("--certificate-authority needs --server or %s", serverVariable)
	}
	namespace := cmp.Or(o.musterNamespace, os.Getenv(namespaceVariable), tunnel.DefaultNamespace)
	if err := spec.ValidateNamespace(namespace); err != nil {
		return route{}, fmt.Errorf("--muster-namespace or %s: %w", namespaceVariable, err)
	}
	local, err := direct(o.localServer, o.token, "")
	if err != nil {
		return route{}, err
	}
	chosen := o.kubeconfig != "" || o.context != ""
	if !chosen && answers(ctx, o.localServer) {
		return local, nil
	}

	installed, err := o.installed(ctx, namespace)
	switch {
	case err == nil:
		return installed, nil
	case ctx.Err() != nil:
		return route{}, ctx.Err()
	case errors.Is(err, tunnel.ErrNotServing):
		return route{}, err
	case chosen && answers(ctx, o.localServer):
		// After any other error, Muster may well be installed there, and the local server may serve another Kubernetes.
		if !errors.Is(err, tunnel.ErrNotInstalled) {
			return route{}, fmt.Errorf("%w\nTo use the local server instead, pass --server %s", err, local.address)
		}
		say(stderr, "Using the local server at %s, since none is installed in namespace %s.", local.address, namespace)
		return local, nil
	default:
		return route{}, fmt.Errorf("no Muster server answers at %s, and none was found in Kubernetes (%w)\n"+
			"Start one with `muster serve`, install one with the Helm chart (see docs/deploy.md), or name yours with --server or --muster-namespace",
			local.address, err)
	}
}

func (o *options) installed(ctx context.Context, namespace string) (route, error) {
	config, err := kubeconfig.REST(o.kubeconfig, o.context)
	if err != nil {
		return route{}, err
	}
	address := fmt.Sprintf("namespace %s of %s", namespace, config.Host)
	through, err := tunnel.Open(ctx, config, namespace, o.token)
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
	defer probe.transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, probe.url+"/grpc.health.v1.Health/Check",
		strings.NewReader(`{"service": "`+musterv1connect.ClusterServiceName+`"}`))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := probe.client().Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return err == nil && response.StatusCode == http.StatusOK && strings.Contains(string(body), "SERVING")
}
