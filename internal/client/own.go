package client

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/podmuster/muster/internal/local"
)

// ownServer is the transport to a server that this user runs. It reads the server's record again for each request.
// So it sends nothing to a port that the server has left, and follows a restart to its new token and port.
type ownServer struct {
	find func(local.Records) (local.Record, error)
	// token, if set, takes the place of the record's.
	token     string
	authority string

	mu sync.Mutex
	// way leads to the server of record.
	record local.Record
	way    route
}

// route returns a route that begins at a record, and goes on to whichever find returns.
func (o *ownServer) route(first local.Record) (route, error) {
	way, err := o.wayTo(first)
	way.transport = o
	return way, err
}

func (o *ownServer) wayTo(record local.Record) (route, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if record == o.record {
		return o.way, nil
	}
	address, err := url.Parse(record.URL)
	if err != nil {
		return route{}, err
	}
	way, err := direct(address, cmp.Or(o.token, record.APIToken()), o.authority)
	if err != nil {
		return route{}, err
	}
	o.record = record
	o.way = way
	return way, nil
}

func (o *ownServer) presentWay() (route, error) {
	record, err := o.find(local.Read())
	if err != nil {
		return route{}, err
	}
	return o.wayTo(record)
}

// RoundTrip implements http.RoundTripper.
func (o *ownServer) RoundTrip(request *http.Request) (*http.Response, error) {
	way, err := o.presentWay()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // A transport must close it, and has no use for the result.
		}
		// This is how callers know that nothing was sent.
		return nil, &net.OpError{Op: "dial", Err: err}
	}
	address, err := url.Parse(way.url)
	if err != nil {
		return nil, err
	}
	moved := request.Clone(request.Context())
	moved.URL.Scheme = address.Scheme
	moved.URL.Host = address.Host
	moved.Host = address.Host
	return way.transport.RoundTrip(moved)
}

// CloseIdleConnections makes the next request connect again.
func (o *ownServer) CloseIdleConnections() {
	o.mu.Lock()
	defer o.mu.Unlock()
	utilnet.CloseIdleConnectionsFor(o.way.transport)
}
