// Package harness is what tests of whole programs share: building and running them, waiting, and a
// connection to break. The packages below it add Kubernetes, Muster, Kueue and a browser.
package harness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// Patience bounds every wait. It is no measure of speed, only a sign that something is stuck.
	Patience = 3 * time.Minute
	// Tick is the pause between two looks at something cheap.
	Tick = 50 * time.Millisecond
)

// Eventually repeats a check until it passes. It slows down, so that long waits leave the cores to what they wait for.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	began := time.Now()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		time.Sleep(min(time.Since(began)/10, 5*Tick))
		check(c)
	}, Patience, Tick)
}
