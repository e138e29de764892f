package lines

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/text"
)

func FuzzTerminalOutput(f *testing.F) {
	f.Add("a\r", "\n\x1b[2J\xe2\x80")
	f.Add("\xe2\x80", "\xae\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		var escaped, prefixed strings.Builder
		escaper, source := NewEscaper(&escaped), NewOutput(&prefixed, true).Source("pod ")
		write(t, escaper, first, second)
		write(t, source, first, second)
		require.NoError(t, escaper.Flush())
		require.NoError(t, source.Flush())
		assert.Equal(t, text.Printable(first+second), escaped.String(), "where the stream is cut makes no difference")
		assert.Equal(t, text.Printable(prefixed.String()), prefixed.String())
	})
}
