package registry

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
)

const (
	maxRedirects = 10
	maxHeaders   = 64 << 10
)

// newClient returns a client that obeys the guard, and whose connections all end with ctx.
func newClient(ctx context.Context, g guard, proxy func(*url.URL) (*url.URL, error)) *http.Client {
	// A proxy is often a sidecar, on loopback.
	network := func(via *url.URL) http.RoundTripper { return newTransport(ctx, via, via != nil || g.local) }
	return &http.Client{Transport: &transport{guard: g, proxy: proxy, network: network}, CheckRedirect: checkRedirect}
}

func newTransport(ctx context.Context, proxy *url.URL, loopbackAllowed bool) *http.Transport {
	dialer := net.Dialer{Control: control(loopbackAllowed)}
	return &http.Transport{
		// The transport's own context lets a dial or a handshake outlive its request.
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
		Proxy: http.ProxyURL(proxy),
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return proxyRefusal(proxy, response.StatusCode)
			}
			return nil
		},
		MaxResponseHeaderBytes: maxHeaders,
		// An idle connection's surplus bytes would be written to the standard logger.
		DisableKeepAlives: true,
	}
}

// control checks the address that a name has resolved to, so that DNS cannot get round the guard.
func control(loopbackAllowed bool) func(network, address string, _ syscall.RawConn) error {
	return func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return errOddHost
		}
		return checkAddress(resolved.Addr(), loopbackAllowed)
	}
}

func checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return failure("too many redirects")
	}
	// Go would pass credentials on to a subdomain, or to another port.
	if !sameOrigin(request.URL, via[0].URL) {
		request.Header.Del("Authorization")
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && plain(a.Hostname()) == plain(b.Hostname()) && portOf(a) == portOf(b)
}

// transport sees every request, those for redirects too.
type transport struct {
	guard guard
	proxy func(*url.URL) (*url.URL, error)
	// network makes one request, through a proxy unless that is nil.
	network func(proxy *url.URL) http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.guard.checkURL(request.URL); err != nil {
		return nil, err
	}
	var proxy *url.URL
	if t.proxy != nil {
		var err error
		if proxy, err = t.proxy(request.URL); err != nil {
			// The error may quote the proxy's URL.
			return nil, failure("proxyconnect failed: the proxy's URL is invalid")
		}
	}
	response, err := t.network(proxy).RoundTrip(request)
	if err == nil && proxy != nil && response.StatusCode == http.StatusProxyAuthRequired {
		_ = response.Body.Close()
		return nil, proxyRefusal(proxy, response.StatusCode)
	}
	return response, err
}
