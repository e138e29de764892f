// Package browser drives a headless Chromium for tests.
package browser

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// patience is no measure of speed, only a sign that something is stuck.
	patience = 2 * time.Minute
	tick     = 100 * time.Millisecond

	// RemoteHost leads to 127.0.0.1, but a page cannot tell. No other name resolves.
	RemoteHost = "muster.invalid"
)

// Open starts a browser with one tab. Without Chromium it skips the test, or fails it in CI.
// The test also fails if the page throws, or breaks its content security policy.
func Open(t *testing.T) *Page {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("MUSTER_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		const advice = "this test needs chromium on PATH, or a browser's path in MUSTER_TEST_CHROMIUM"
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	p := &Page{t: t, devtools: start(t, path)}
	var faults []string
	p.devtools.onEvent = func(method string, params json.RawMessage) {
		if method == "Runtime.exceptionThrown" || method == "Log.entryAdded" && bytes.Contains(params, []byte(`"source":"security"`)) {
			faults = append(faults, string(params))
		}
	}
	var target struct{ TargetID, SessionID string }
	p.call("Target.createTarget", object{"url": "about:blank"}, &target)
	p.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	p.session = target.SessionID
	p.call("Runtime.enable", nil, nil)
	p.call("Log.enable", nil, nil)
	p.Resize(1200, 800)
	t.Cleanup(func() {
		// The call also collects the last events.
		var text string
		if err := p.eval("document.body.innerText", &text); t.Failed() {
			t.Logf("the page said (%v):\n%s", err, text)
		}
		assert.Empty(t, faults)
	})
	return p
}

func start(t *testing.T, path string) *devtools {
	// Not t.TempDir, which fails the test if one of Chromium's helpers is still writing there.
	profile, err := os.MkdirTemp("", "muster-chromium-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(profile) })
	command := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--lang=en-US",
		"--disable-gpu", "--hide-scrollbars", "--disable-dev-shm-usage", "--disable-extensions", "--no-first-run", "--no-startup-window",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--no-proxy-server",
		"--host-resolver-rules=MAP "+RemoteHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // It does not start as root otherwise.
	}
	theirIn, out, err := os.Pipe()
	require.NoError(t, err)
	defer theirIn.Close()
	in, theirOut, err := os.Pipe()
	require.NoError(t, err)
	defer theirOut.Close()
	var stderr bytes.Buffer
	command.ExtraFiles, command.Stderr, command.WaitDelay = []*os.File{theirIn, theirOut}, &stderr, time.Second
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		// Chromium exits when its pipe closes, so a test that is killed leaves none behind either.
		out.Close()
		in.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() }).Stop()
		if err := command.Wait(); t.Failed() {
			t.Logf("Chromium said (%v):\n%s", err, &stderr)
		}
	})
	return &devtools{out: out, in: in, reader: bufio.NewReader(in)}
}
