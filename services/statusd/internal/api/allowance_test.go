package api

import (
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACallerThatFloodsIsRefusedAlone(t *testing.T) {
	a, now := newAllowances(), time.Now()
	for range launchBurst {
		require.NoError(t, a.launch("loop", now))
	}
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(a.launch("loop", now)))
	assert.NoError(t, a.launch("other", now))
	assert.NoError(t, a.launch("loop", now.Add(time.Hour)))
	assert.Len(t, a.launches, 1, "idle callers are forgotten")

	var closeWatch func()
	var err error
	for range watchesPerCaller {
		closeWatch, err = a.openWatch("loop")
		require.NoError(t, err)
	}
	_, err = a.openWatch("loop")
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err))
	_, err = a.openWatch("other")
	assert.NoError(t, err)
	closeWatch()
	_, err = a.openWatch("loop")
	assert.NoError(t, err)
}
