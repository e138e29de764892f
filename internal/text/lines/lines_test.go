package lines

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, w io.Writer, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		_, err := io.WriteString(w, piece)
		require.NoError(t, err)
	}
}

func TestLinesStayWhole(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: "b \x1b[2J\xff\r\nb \na one\na 1%\r2%\n",
		true:  "b \\x1b[2J\ufffd\nb \na one\na 1%\na 2%\n",
	} {
		var got strings.Builder
		out := NewOutput(&got, terminal)
		a, b := out.Source("a "), out.Source("b ")
		write(t, a, "o")
		write(t, b, "\x1b[2J\xff\r\n\n")
		write(t, a, "ne\n1%\r2%")
		require.NoError(t, a.Flush())
		require.NoError(t, b.Flush())
		assert.Equal(t, want, got.String())
	}
}

func TestLongLineBreaksBetweenCharacters(t *testing.T) {
	var got strings.Builder
	long := strings.Repeat("x", Limit-1)
	write(t, NewOutput(&got, false).Source(">"), long, "é\n")
	assert.Equal(t, ">…\n>é\n", strings.Replace(got.String(), long, "…", 1))
}

func TestEscaperWaitsOnlyForWhatIsCutShort(t *testing.T) {
	var got strings.Builder
	e := NewEscaper(&got)
	write(t, e, "\xc3", "\xa9\r", "\n\x1b> \r")
	assert.Equal(t, "é\n\\x1b> ", got.String())
	require.NoError(t, e.Flush())
	assert.Equal(t, "é\n\\x1b> \\r", got.String())
}
