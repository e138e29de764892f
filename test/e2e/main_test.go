// Package e2e tries Muster as its users do: the built programs, over real NATS, on the test node.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience bounds every wait. It is no measure of speed, only a sign that something is stuck.
	patience = 2 * time.Minute
	tick     = 200 * time.Millisecond

	root = "../.."
)

// scratch holds the programs and the shared server's data.
var scratch string

func TestMain(m *testing.M) {
	// The tests mostly wait, so one for each core would take many minutes. The command line still wins.
	err := flag.Set("test.parallel", "12")
	if err == nil {
		scratch, err = os.MkdirTemp("", "muster-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := errors.Join(stopSharedServer(), os.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// build runs on first use, so that a run without a node, which skips every test, builds nothing.
var build = sync.OnceValue(func() error {
	command := goBuild(scratch+"/", "./cmd/...", "./examples/...")
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return nil
})

// goBuild passes the race detector on from the tests to the programs.
func goBuild(output string, packages ...string) *exec.Cmd {
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", output}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	return exec.Command("go", append(args, packages...)...)
}

// program returns the path of a command or an example.
func program(t *testing.T, name string) string {
	t.Helper()
	require.NoError(t, build())
	return filepath.Join(scratch, name)
}
