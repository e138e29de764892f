package embedded

import (
	"fmt"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestCreatingStreamsIsNoReasonToRestart(t *testing.T) {
	s, err := Start(t.TempDir(), "127.0.0.1:0", "secret", zap.NewNop())
	require.NoError(t, err)
	defer s.Stop()
	conn, err := nats.Connect(s.Address(), nats.Token("secret"))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)

	first, done := s.nats.Load().ID(), make(chan struct{})
	var creating sync.WaitGroup
	defer creating.Wait()
	creating.Go(func() {
		defer close(done)
		for i := range 20 {
			if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: fmt.Sprint("s", i)}); !assert.NoError(t, err) {
				return
			}
		}
	})
	for {
		s.recoverFromFullDisk(t.Context())
		require.Equal(t, first, s.nats.Load().ID(), "it restarted")
		select {
		case <-done:
			return
		default:
		}
	}
}
