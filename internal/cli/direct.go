package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// direct is the route to a URL. The kubeconfig's credentials never take it: whoever runs that server
// could use them against Kubernetes.
func direct(address, token, authority string) (route, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return route{}, fmt.Errorf("--server and %s take a URL such as %s", serverVariable, defaultServer)
	}
	base := http.DefaultTransport.(*http.Transport).Clone()
	if isLoopback(u.Hostname()) {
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
		r.transport = bearer{base, token}
	}
	return r, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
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

// bearer adds a token to each request.
type bearer struct {
	*http.Transport
	token string
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.Transport.RoundTrip(request)
}
