package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness/node"
)

func TestGoExamples(t *testing.T) {
	u := newUser(t)
	subscriber := start(t, u.command(program(t, "subscribe"), "-n", u.namespace))
	subscriber.stderr.await(t, "listening")

	healthy := start(t, u.command(program(t, "launch"), "-n", u.namespace, "-image", node.Image("busybox")))
	broken := start(t, u.command(program(t, "launch"), "-n", u.namespace, "-image", node.Image("nothing"), "-name", "broken"))
	assert.Equal(t, 0, healthy.wait(t))
	assert.Contains(t, healthy.stdout.String(), "STATE_UP 2/2 ready\n")
	assert.Equal(t, 1, broken.wait(t))
	assert.Contains(t, broken.stderr.String(), "CAUSE_IMAGE_NOT_FOUND")
	subscriber.stdout.await(t, u.namespace+"/hello STATE_UP 2/2 ready\n")
}

func TestCurlExamplesInTheDocs(t *testing.T) {
	u := newUser(t)
	page, err := os.ReadFile(filepath.Join(root, "docs", "api.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)## curl\n.*?```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	script := string(block[1])
	for theirs, ours := range map[string]string{"http://127.0.0.1:7420": u.server.url(), `"default"`: `"` + u.namespace + `"`, "busybox:1.37": node.Image("busybox")} {
		require.Contains(t, script, theirs)
		script = strings.ReplaceAll(script, theirs, ours)
	}

	p := start(t, u.command("sh", "-ec", script))
	require.Equal(t, 0, p.wait(t))
	assert.Regexp(t, `^\{"cluster":.*STATE_INIT.*\n\{"cluster":.*\n\{"clusters":.*"hello".*\n\{"cluster":.*STATE_TERMINAT.*\n$`, p.stdout.String())
}
