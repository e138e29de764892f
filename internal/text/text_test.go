package text_test

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/podmuster/muster/internal/text"
)

func TestCutsKeepValidTextWithinTheLimit(t *testing.T) {
	for limit := 4; limit < 20; limit++ {
		for _, cut := range []func(string, int) string{text.Head, text.Tail} {
			got := cut("日本\xff\xfe語のログ\xc3", limit)
			assert.True(t, utf8.ValidString(got), "%q", got)
			assert.LessOrEqual(t, len(got), limit)
		}
	}
	assert.Equal(t, "abc…", text.Head("abcdefgh", 6))
	assert.Equal(t, "…fgh", text.Tail("abcdefgh", 6))
	assert.Equal(t, "abc", text.Tail("abc", 6))
}

func TestPrintableDisarmsTerminalControls(t *testing.T) {
	assert.Equal(t, `\x1b[2J\a\r\u009b\u202e\u200bé 日`+"\n\t\uFFFD",
		text.Printable("\x1b[2J\a\r\u009b\u202e\u200bé 日\r\n\t\xff"))
	assert.Equal(t, `a b \x00`, text.Line(" a\r\n\tb \x00\n"))
}
