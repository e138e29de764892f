package chaos

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// proxy stands between Muster and the API server.
type proxy struct {
	address, target string
	// turn is held for the length of a fault.
	turn sync.Mutex
	// flow is locked during a stall. What was sent meanwhile arrives afterwards, even if its sender is dead.
	flow sync.RWMutex

	mu       sync.Mutex
	listener net.Listener
	clients  map[*net.TCPConn]bool
}

func (p *proxy) open() error {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	clients := map[*net.TCPConn]bool{}
	p.mu.Lock()
	p.listener, p.clients = listener, clients
	p.mu.Unlock()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			if p.listener == listener {
				clients[client.(*net.TCPConn)] = true
				go p.serve(client)
			} else {
				client.Close()
			}
			p.mu.Unlock()
		}
	}()
	return nil
}

// cut resets every connection, and refuses new ones until the next open.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Close()
	}
	for client := range p.clients {
		// It fails on a connection that has ended already.
		_ = client.SetLinger(0)
		client.Close()
	}
	p.listener, p.clients = nil, nil
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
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

func TestProxyStallsAndCuts(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer echo.Close()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	p := &proxy{address: newAddress(t), target: echo.Addr().String()}
	require.NoError(t, p.open())
	defer p.cut()
	conn, err := net.Dial("tcp", p.address)
	require.NoError(t, err)
	defer conn.Close()
	read := func(patience time.Duration) error {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err := conn.Read(make([]byte, 1))
		return err
	}

	p.flow.Lock()
	_, err = conn.Write([]byte{1})
	require.NoError(t, err)
	assert.ErrorContains(t, read(100*time.Millisecond), "timeout")
	p.flow.Unlock()
	assert.NoError(t, read(time.Minute))

	p.cut()
	assert.ErrorContains(t, read(time.Minute), "reset")
	_, err = net.Dial("tcp", p.address)
	assert.ErrorContains(t, err, "refused")
}
