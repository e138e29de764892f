package harness

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProxyStallsCutsAndMends(t *testing.T) {
	echo := Listen(t)
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	p := NewProxy(t, echo.Addr().String())
	send := func() net.Conn {
		conn, err := net.Dial("tcp", p.Address)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Write([]byte{1})
		require.NoError(t, err)
		return conn
	}
	read := func(conn net.Conn, patience time.Duration) error {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err := conn.Read(make([]byte, 1))
		return err
	}

	p.Stall()
	conn := send()
	assert.ErrorContains(t, read(conn, 100*time.Millisecond), "timeout")
	p.Resume()
	assert.NoError(t, read(conn, Patience))

	p.Cut()
	assert.ErrorContains(t, read(conn, Patience), "reset")
	_, err := net.Dial("tcp", p.Address)
	assert.ErrorContains(t, err, "refused")

	p.Mend()
	assert.NoError(t, read(send(), Patience))
}
