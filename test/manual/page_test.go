package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// step is a file to save, or a command with some of the lines that it prints.
type step struct {
	file, content string
	command       string
	prints        []string
}

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName = regexp.MustCompile(`\A# (\S+\.yaml)\n`)
)

// stepsOf reads the console blocks, and the YAML blocks that begin with a file's name.
func stepsOf(t *testing.T, path string) (steps []step) {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		switch language, content := block[1], block[2]; {
		case language == "yaml" && fileName.MatchString(content):
			steps = append(steps, step{file: fileName.FindStringSubmatch(content)[1], content: content})
		case language == "console":
			for _, line := range strings.Split(strings.TrimSpace(content), "\n") {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					steps = append(steps, step{command: command})
				} else {
					last := &steps[len(steps)-1]
					last.prints = append(last.prints, line)
				}
			}
		default:
			require.Regexp(t, `go install|make demo`, content, "only the setting up may be in a block that is not run")
		}
	}
	require.NotEmpty(t, steps)
	return steps
}

func (s step) exitCode() int {
	if strings.HasSuffix(s.command, "# exits 1") {
		return 1
	}
	return 0
}

// pattern matches whole lines in order, with others between. … is any text, and spaces may differ in number.
func pattern(lines []string) *regexp.Regexp {
	var parts []string
	for _, line := range lines {
		words := strings.Fields(regexp.QuoteMeta(line))
		parts = append(parts, "^ *"+strings.ReplaceAll(strings.Join(words, " +"), "…", ".*")+"$")
	}
	return regexp.MustCompile("(?m)" + strings.Join(parts, "(?s:.*)"))
}

func TestWhatAPageShowsMustBePrinted(t *testing.T) {
	shown := pattern([]string{"a  is UP, after …", "3/3 (ready)"})
	assert.Regexp(t, shown, "accepted\na is UP, after 2s\nmore\n  3/3 (ready)\n")
	assert.NotRegexp(t, shown, "3/3 (ready)\na is UP, after 2s\n")
	assert.NotRegexp(t, shown, "a is UP, after 2s\n2/3 (ready)\n")
}
