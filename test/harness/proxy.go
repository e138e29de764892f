package harness

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A Proxy carries TCP connections that a test can cut or stall. It is cut when the test ends.
type Proxy struct {
	Address string

	t    testing.TB
	dial func() (net.Conn, error)
	// flow is locked during a stall.
	flow sync.RWMutex

	listener  net.Listener
	accepting sync.WaitGroup
}

// NewProxy leads from a free address to a target.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	return ProxyAt(t, FreeAddress(t), func() (net.Conn, error) { return net.Dial("tcp", target) })
}

// ProxyAt leads from an address to wherever dial does.
func ProxyAt(t testing.TB, address string, dial func() (net.Conn, error)) *Proxy {
	t.Helper()
	p := &Proxy{Address: address, t: t, dial: dial}
	p.Mend()
	t.Cleanup(p.Cut)
	return p
}

// Cut resets every connection, and refuses new ones until Mend.
func (p *Proxy) Cut() {
	if p.listener != nil {
		p.listener.Close()
	}
	p.accepting.Wait()
}

// Mend undoes Cut.
func (p *Proxy) Mend() {
	listener, err := net.Listen("tcp", p.Address)
	if !assert.NoError(p.t, err) {
		return
	}
	p.listener = listener
	p.accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			defer reset(client)
			go p.carry(client)
		}
	})
}

// Stall holds all data back until Resume. It then arrives, even if its sender is dead.
func (p *Proxy) Stall() { p.flow.Lock() }

// Resume undoes Stall.
func (p *Proxy) Resume() { p.flow.Unlock() }

func reset(client net.Conn) {
	_ = client.(*net.TCPConn).SetLinger(0) // It fails on a connection that has ended already.
	client.Close()
}

func (p *Proxy) carry(client net.Conn) {
	defer client.Close()
	server, err := p.dial()
	if err != nil {
		return
	}
	defer server.Close()
	// Either side's end, with an error or without, ends both.
	go func() {
		_, _ = io.Copy(stallable{client, &p.flow}, server)
		client.Close()
	}()
	_, _ = io.Copy(stallable{server, &p.flow}, client)
}

type stallable struct {
	to   io.Writer
	flow *sync.RWMutex
}

func (s stallable) Write(data []byte) (int, error) {
	s.flow.RLock()
	to := s.to
	s.flow.RUnlock()
	return to.Write(data)
}
