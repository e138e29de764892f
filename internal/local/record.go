package local

import (
	"net/url"
	"os"
	"strings"
)

// Record is what a server says of itself.
type Record struct {
	// URL is the API's. Its host is an IP address.
	URL string `json:"url"`
	// NATS is the host and port of the embedded NATS server, if there is one.
	NATS string `json:"nats,omitempty"`
	// Token opens the embedded NATS server, and the API too unless Auth is set.
	Token string `json:"token"`
	// Lasting means that the user chose the token, so that a later server may have it too.
	Lasting bool `json:"lasting,omitempty"`
	// Auth means that the API takes Kubernetes' tokens instead of Token.
	Auth bool `json:"auth,omitempty"`
	// Kubernetes is empty for a statusd on its own, which cannot know where its launcher works.
	Kubernetes Kubernetes `json:"kubernetes"`
	// Network says whose loopback the addresses are on. Publish fills it in.
	Network string `json:"network"`

	// Running means that the server held its port on this machine when the record was read.
	Running bool `json:"-"`
}

// APIToken is empty if the API takes only Kubernetes' tokens.
func (r Record) APIToken() string {
	if r.Auth {
		return ""
	}
	return r.Token
}

// Link opens the web page and signs it in. The token is in the fragment, which a browser sends to no server.
func (r Record) Link() string {
	if r.Auth {
		return r.URL + "/"
	}
	return r.URL + "/#token=" + url.QueryEscape(r.Token)
}

// NATSURL holds the token, in the form that NATS' clients take. It is empty if there is no embedded server.
func (r Record) NATSURL() string {
	if r.NATS == "" {
		return ""
	}
	return "nats://" + url.QueryEscape(r.Token) + "@" + r.NATS
}

// IsAt reports whether a URL names the server's API.
func (r Record) IsAt(named *url.URL) bool {
	own, err := url.Parse(r.URL)
	return err == nil && namesSamePort(named, own)
}

// HasNATSAt reports whether a URL names the server's NATS.
func (r Record) HasNATSAt(named *url.URL) bool {
	return r.NATS != "" && namesSamePort(named, &url.URL{Scheme: "nats", Host: r.NATS})
}

func namesSamePort(named, own *url.URL) bool {
	sameHost := named.Hostname() == own.Hostname() || strings.EqualFold(named.Hostname(), "localhost")
	return sameHost && named.Scheme == own.Scheme && named.Port() == own.Port()
}

// thisNetwork tells apart the machines and containers that share a home folder, since 127.0.0.1 is another
// place in each. It is empty where there is no /proc.
func thisNetwork() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return strings.TrimSpace(string(boot)) + namespace
}
