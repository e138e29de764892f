package text

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDurations(t *testing.T) {
	for written, want := range map[string]time.Duration{
		"0s": 0, "1d": 24 * time.Hour, "2d12h": 60 * time.Hour, "1h30m": 90 * time.Minute, "1d1.5s": 24*time.Hour + 1500*time.Millisecond, "250ms": time.Second / 4,
	} {
		got, err := ParseDuration(written)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, written, Duration(got))
	}
	half, err := ParseDuration(".5d")
	require.NoError(t, err)
	assert.Equal(t, 12*time.Hour, half)
	for _, bad := range []string{"", "d", "1", "1.2.3d", "1 d", "1w", "1day", "999999d"} {
		_, err := ParseDuration(bad)
		assert.ErrorContains(t, err, "with a unit", bad)
	}
}
