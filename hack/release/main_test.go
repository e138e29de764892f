package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/podmuster/muster/test/harness"
)

func TestWhatIsRefusedBeforeAnyWork(t *testing.T) {
	for args, want := range map[string]string{
		"":                        "VERSION",
		"-version 1.2.3":          "VERSION",
		"-version v1.02.3":        "VERSION",
		"-version v1.2.3-nightly": "VERSION",
		"-version v1.2.3 -image registry.invalid/muster:1": "with no tag",
		"-version v1.2.3 -image muster":                    "REGISTRY/NAME",
		"-version v1.2.3 -platforms windows/amd64":         "is not one of",
		"-version v1.2.3 -platforms darwin/arm64":          "needs a Linux platform",
	} {
		_, err := parse(strings.Fields(args))
		assert.ErrorContains(t, err, want, args)
	}
}

func TestEveryPlatformIsTheDefault(t *testing.T) {
	r, err := parse([]string{"-version", "v1.2.3"})
	require.NoError(t, err)
	assert.Equal(t, []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64"}, r.platforms)
	assert.Equal(t, []string{"linux/amd64", "linux/arm64"}, r.imagePlatforms())
}

func TestAFailureLeavesNothingAndNothingIsOverwritten(t *testing.T) {
	t.Chdir("../..")
	output := t.TempDir()
	r, err := parse([]string{"-version", "v1.2.3", "-helm", "false", "-o", output})
	require.NoError(t, err)
	require.ErrorContains(t, r.build(), "false package")
	left, err := os.ReadDir(output)
	require.NoError(t, err)
	assert.Empty(t, left)

	require.NoError(t, os.Mkdir(r.output, 0o755))
	assert.ErrorContains(t, r.build(), "exists")
}

// Only for this platform, whose packages are compiled already.
func TestEveryFileHasTheVersion(t *testing.T) {
	helm, python := harness.Tool(t, "HELM"), harness.Tool(t, "PYTHON")
	t.Chdir("../..")
	r, err := parse([]string{
		"-version", "v1.2.3-rc.4", "-image", "registry.invalid/muster", "-url", "https://files.invalid/", "-o", t.TempDir(),
		"-helm", helm, "-python", python, "-platforms", "linux/" + runtime.GOARCH, "-trimpath=false",
	})
	require.NoError(t, err)
	require.NoError(t, r.build())
	t.Chdir(r.output)
	output := func(program string, args ...string) string {
		said, err := exec.Command(program, args...).CombinedOutput()
		require.NoError(t, err, "%s", said)
		return string(said)
	}

	archive := "muster_1.2.3-rc.4_linux_" + runtime.GOARCH + ".tar.gz"
	const chart, image, wheel = "muster-1.2.3-rc.4.tgz", "muster_1.2.3-rc.4_image.tar", "podmuster-1.2.3rc4-py3-none-any.whl"
	assert.ElementsMatch(t, []string{archive, chart, image, wheel, "muster.yaml", "musterclusters.yaml"},
		strings.Fields(strings.ReplaceAll(output("sha256sum", "--check", "--strict", "checksums.txt"), ": OK", "")))

	output("tar", "-xf", archive)
	assert.Contains(t, output("./muster", "--version"), "v1.2.3-rc.4")
	assert.Contains(t, output(helm, "show", "chart", chart), "appVersion: v1.2.3-rc.4")
	assert.Contains(t, output(helm, "template", chart, "--kube-version", "1.34.0"), `image: "registry.invalid/muster:v1.2.3-rc.4"`)
	assert.Contains(t, output("tar", "-xOf", image, "index.json"), "registry.invalid/muster:v1.2.3-rc.4")
	assert.Contains(t, output(python, "-m", "zipfile", "--list", wheel), "muster/v1/service_pb2.pyi")

	// The layer is by far the largest blob.
	output("tar", "-xf", image)
	output("sh", "-c", `tar -xzf "$(ls -S blobs/sha256/* | head -1)" musterd`)
	assert.Contains(t, output("grep", "-l", "v1.2.3-rc.4", "musterd"), "musterd")

	packed, err := os.ReadFile(archive)
	require.NoError(t, err)
	var plugin struct {
		Spec struct {
			Version   string
			Platforms json.RawMessage
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(output("cat", "muster.yaml")), &plugin))
	assert.Equal(t, "v1.2.3-rc.4", plugin.Spec.Version)
	assert.JSONEq(t, fmt.Sprintf(`[{"selector": {"matchLabels": {"os": "linux", "arch": %q}}, "bin": "muster",
		"uri": "https://files.invalid/v1.2.3-rc.4/%s", "sha256": "%x"}]`, runtime.GOARCH, archive, sha256.Sum256(packed)), string(plugin.Spec.Platforms))
}
