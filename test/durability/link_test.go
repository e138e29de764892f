package durability

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// link is a TCP connection to a server that a test can cut.
type link struct {
	address string

	mu    sync.Mutex
	isCut bool
	open  []net.Conn
}

func newLink(t *testing.T, target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		l.cut(true)
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			l.join(near, target)
		}
	}()
	return l
}

func (l *link) join(near net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCut {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	l.open = append(l.open, near, far)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go pass(near, far)
	go pass(far, near)
}

func (l *link) cut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.open {
		conn.Close()
	}
	l.isCut, l.open = cut, nil
}

// behindLink returns the world as it is for services that reach NATS through a link.
func (w *world) behindLink() (*world, *link) {
	far, l := *w, newLink(w.t, strings.TrimPrefix(w.url, "nats://"))
	far.url = "nats://" + l.address
	return &far, l
}
