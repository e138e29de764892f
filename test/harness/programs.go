package harness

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

	"github.com/stretchr/testify/require"
)

const module = "github.com/podmuster/muster/"

var (
	scratch string
	builds  sync.Map

	exit struct {
		sync.Mutex
		tasks []func() error
	}
)

// Main is the TestMain of a package that uses [Program], [Scratch] or [AtExit].
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "muster-test-"); err != nil {
		panic(err)
	}
	if err := exportToken(filepath.Join(scratch, "config")); err != nil {
		panic(err)
	}
	// The tests mostly wait, so one for each core would take many minutes. The command line still wins.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	code := m.Run()
	for _, task := range exit.tasks {
		err = errors.Join(err, task())
	}
	if err := errors.Join(err, os.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// AtExit runs a task after the last test. An error fails the package.
func AtExit(task func() error) {
	exit.Lock()
	defer exit.Unlock()
	exit.tasks = append(exit.tasks, task)
}

// Scratch returns a path in a folder that outlives any one test.
func Scratch(t testing.TB, name string) string {
	t.Helper()
	require.NotEmpty(t, scratch, "TestMain must call harness.Main")
	return filepath.Join(scratch, name)
}

// Program builds a package such as "cmd/muster" on first use, and returns the program's path.
// It has the race detector if the test has.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, pkg, hasRaceDetector())
}

// FastProgram is [Program] without the race detector, for when two cores could not keep up with it.
func FastProgram(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, pkg, false)
}

func build(t testing.TB, pkg string, race bool) string {
	t.Helper()
	path := Scratch(t, filepath.Join(fmt.Sprint("race-", race), pkg))
	once, _ := builds.LoadOrStore(path, sync.OnceValues(goBuild(path, pkg, race).CombinedOutput))
	output, err := once.(func() ([]byte, error))()
	require.NoError(t, err, "build %s: %s", pkg, output)
	return path
}

// GoBuild returns the command that [Program] runs, for a test that has to change it.
func GoBuild(output, pkg string) *exec.Cmd { return goBuild(output, pkg, hasRaceDetector()) }

func goBuild(output, pkg string, race bool) *exec.Cmd {
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", race), "-o", output, module+pkg)
	if !race {
		// As the programs are shipped, which also shares the image's build cache.
		command.Env = append(command.Environ(), "CGO_ENABLED=0")
	}
	return command
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
