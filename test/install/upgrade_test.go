package install

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

var upgradeFrom = flag.String("from", "", "install this commit first, and upgrade it while a gang runs")

const (
	presentImage = "muster.invalid/muster:dev"
	earlierImage = "muster.invalid/muster:earlier"
)

// upgrade installs an earlier commit with its defaults, and then the layout over it, with no step in between.
func upgrade(t *testing.T, layout layout, ada user) {
	installEarlier(t, layout)
	_, err := ada.muster(t, gang("veteran"), "launch", "-f", "-")
	require.NoError(t, err)
	before := ada.awaitState(t, "veteran", up)
	pods := func() string {
		return must(t, kubectl(t, "-n", "ml", "get", "pods", "-o", "jsonpath={..metadata.uid}"), "")
	}
	podsBefore, password := pods(), secret(t, "subscriber")

	began := time.Now()
	layout.install(t)
	t.Log("the upgrade took", time.Since(began).Round(time.Second))

	harness.Eventually(t, func(c *assert.CollectT) { assertSame(c, before, ada.status(t, c, "veteran")) })
	assert.Equal(t, podsBefore, pods())
	assert.Equal(t, password, secret(t, "subscriber"))
	js := subscriber(t, layout)
	harness.Eventually(t, func(c *assert.CollectT) { assertSame(c, before, stored(t, c, js, "ml.veteran")) })
	_, err = ada.muster(t, "", "down", "veteran")
	require.NoError(t, err)

	// Unlike Helm, kubectl leaves behind what a manifest no longer has. Later steps would count it.
	if layout.defaults {
		must(t, kubectl(t, "-n", home, "delete", "role,rolebinding", "muster-nats", "--ignore-not-found"), "")
	}
}

func installEarlier(t *testing.T, layout layout) {
	source := t.TempDir()
	must(t, exec.Command("git", "-C", "../..", "archive", "--output", filepath.Join(source, "source.tar"), *upgradeFrom), "")
	must(t, exec.Command("tar", "-C", source, "-xf", filepath.Join(source, "source.tar")), "")
	must(t, node.Command(t, "ctr", "-n", "k8s.io", "images", "import", buildImage(t, source, "-image", earlierImage)), "")

	if layout.defaults {
		manifest, err := os.ReadFile(filepath.Join(source, "deploy/muster.yaml"))
		require.NoError(t, err)
		must(t, kubectl(t, "apply", "-f", "-"), strings.ReplaceAll(string(manifest), presentImage, earlierImage))
	} else {
		makeHome(t)
		helm(t, "install", "muster", filepath.Join(source, "deploy/chart"), "--set", fmt.Sprint("image=", earlierImage, ",nats.replicas=", layout.servers))
	}
	awaitReady(t)
}
