package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// greetTimeout is less than the probe's own.
const greetTimeout = 3 * time.Second

// startupProbe passes once the server has caught up with the others, so that a rolling update keeps a quorum.
//
// It also passes while some server has no TLS or another CA. The two kinds cannot join, and a stream that is kept in
// memory needs all three once two have restarted, so waiting would hold up the update for ever. Going on costs a short
// outage, and loses nothing, since every server comes back with its volume.
func startupProbe(nats *server.Server, peers peers) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		health := nats.Healthz(nil)
		if health.Error == "" {
			return
		}
		if isChangingTLS(peers.greetAll(r.Context())) {
			nats.Noticef("Another server has no TLS or a different CA, so this one does not wait for it")
			return
		}
		nats.Warnf("Not started yet: %s", health.Error)
		http.Error(w, health.Error, http.StatusServiceUnavailable)
	})
}

// peers is where a server's routes lead. In the chart, that includes the server itself.
type peers struct {
	addresses []string
	tls       *tls.Config
}

// peersOf returns none for a server whose routes have no TLS.
func peersOf(options *server.Options) peers {
	if options.Cluster.TLSConfig == nil {
		return peers{}
	}
	p := peers{tls: options.Cluster.TLSConfig.Clone()}
	for _, route := range options.Routes {
		p.addresses = append(p.addresses, route.Host)
	}
	return p
}

// greetAll returns the outcome of a TLS handshake with each peer.
func (p peers) greetAll(ctx context.Context) []error {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	outcomes := make([]error, len(p.addresses))
	var greeting sync.WaitGroup
	for i, address := range p.addresses {
		greeting.Go(func() {
			conn, err := (&tls.Dialer{Config: p.tls}).DialContext(ctx, "tcp", address)
			if err == nil {
				_ = conn.Close()
			}
			outcomes[i] = err
		})
	}
	greeting.Wait()
	return outcomes
}

// isChangingTLS reports whether servers with this one's certificate work, while some other runs with different TLS.
//
// A server with a faulty certificate cannot even greet itself. It keeps waiting, and so spares the others.
func isChangingTLS(handshakes []error) bool {
	alike, different := 0, 0
	for _, err := range handshakes {
		_, hasNoTLS := errors.AsType[tls.RecordHeaderError](err)
		_, hasOtherCA := errors.AsType[x509.UnknownAuthorityError](err)
		switch {
		case err == nil:
			alike++
		case hasNoTLS, hasOtherCA:
			different++
		}
	}
	return alike > 0 && different > 0
}
