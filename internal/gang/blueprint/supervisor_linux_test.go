package blueprint

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// TestMain also plays a training program, under the name "train".
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "train" {
		train()
		return
	}
	os.Exit(m.Run())
}

// train saves on SIGTERM, which takes a moment. For that it needs its data loader and its output, and no second signal.
func train() {
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM)
	loader := exec.Command("cat")
	requests, _ := loader.StdinPipe()
	answers, _ := loader.StdoutPipe()
	if err := loader.Start(); err != nil {
		panic(err)
	}
	fmt.Println("training")
	<-stops
	select {
	case <-stops:
		fmt.Println("signalled twice")
	case <-time.After(500 * time.Millisecond):
	}
	fmt.Fprintln(requests, "saved")
	answer, _ := bufio.NewReader(answers).ReadString('\n')
	fmt.Print(answer)
}

// container runs a group's first container on the host, in a folder that is also its PATH.
func container(t *testing.T, g *musterv1.Group, withBash bool) *exec.Cmd {
	t.Helper()
	folder := t.TempDir()
	programs := []string{"sh", "sleep", "tee", "cat", "env", "yes", "head"}
	if withBash {
		programs = append(programs, "bash")
	}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(folder, program)))
	}
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(folder, "train")))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "run.sh"), []byte("train\necho next line\n"), 0o600))

	first := draw(t, nil, g).Pod(podmeta.Place{}).Spec.Containers[0]
	args := slices.Concat(first.Command, first.Args)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "/dev/termination-log", "termination-log")
	}
	command := onTheHost(folder, args...)
	command.Dir = folder
	command.Env = []string{"PATH=" + folder}
	return command
}

func scripts(t *testing.T, setup, run string) *musterv1.Group {
	t.Helper()
	g := group(t, "worker", 1, plain)
	g.Setup, g.Run = setup, run
	return g
}

func TestAScriptEndsAtItsFirstFailure(t *testing.T) {
	for name, tc := range map[string]struct {
		setup, run, output string
		exitCode           int
		needsBash          bool
	}{
		"a middle line":         {run: "sh -c 'exit 3'\necho done", exitCode: 3},
		"in setup":              {setup: "sh -c 'exit 3'\necho installed", run: "echo training", exitCode: 3},
		"in a pipe":             {run: "sh -c 'exit 3' | tee log", exitCode: 3, needsBash: true},
		"a pipe that is closed": {run: "yes | head -1", output: "y\n", exitCode: 141, needsBash: true},
		"handled":               {run: "false || true\necho done", output: "done\n"},
		"opted out":             {run: "set +e\nfalse\necho done", output: "done\n"},
	} {
		for _, withBash := range []bool{true, false} {
			if tc.needsBash && !withBash {
				continue
			}
			t.Run(fmt.Sprintf("%s, bash %t", name, withBash), func(t *testing.T) {
				command := container(t, scripts(t, tc.setup, tc.run), withBash)
				output, err := command.CombinedOutput()
				assert.Equal(t, tc.exitCode, command.ProcessState.ExitCode(), err)
				assert.Equal(t, tc.output, string(output))
			})
		}
	}
}

// stop sends SIGTERM once the container has printed "training", and returns what it prints after that.
func stop(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	pipe, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	killAll := func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	t.Cleanup(killAll)
	stuck := time.AfterFunc(time.Minute, killAll)
	defer stuck.Stop()

	output := bufio.NewReader(pipe)
	first, err := output.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "training\n", first)
	require.NoError(t, command.Process.Signal(syscall.SIGTERM))
	state, err := command.Process.Wait()
	require.NoError(t, err)
	assert.Equal(t, 143, state.ExitCode())

	// The end of process 1 is the end of every process in a container.
	killAll()
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	return string(rest)
}

func TestAStopLetsAProgramSave(t *testing.T) {
	for name, tc := range map[string]struct {
		setup, run, want string
		needsBash        bool
	}{
		"alone":                   {run: "train\necho next line", want: "saved\n"},
		"in setup":                {setup: "train", run: "echo next script", want: "saved\n"},
		"before tee":              {run: "train | tee log\necho next line", want: "saved\n"},
		"before a slow reader":    {run: "train | { read -r a; echo $a; read -r b; sleep 1; echo $b; }", want: "saved\n"},
		"under another shell":     {run: "sh run.sh 2>&1 | tee log", want: "saved\n"},
		"in the background":       {run: "train & sleep 600", want: "saved\n"},
		"left behind by setup":    {setup: "train &", run: "sleep 600", want: "saved\n"},
		"under a trap for a stop": {run: "trap 'echo tidied; exit' TERM\ntrain | tee log", want: "saved\ntidied\n"},
		"under a trap for exits":  {run: "trap : EXIT\ntrain | tee log", want: "saved\n", needsBash: true},
		"under a trap that forwards": {
			run: "trap 'kill $!; wait' TERM\ntrain &\nwait", want: "saved\n",
		},
		"a trap that is the program": {
			run: "trap 'echo saved; exit' TERM\nsh -c 'echo training; exec sleep 600'", want: "saved\n",
		},
		"with a daemon of setup's": {
			setup: `sh -c 'trap "echo daemon stopped; exit" TERM; echo >up; sleep 600 & wait' &` + "\nuntil [ -s up ]; do sleep 0.1; done",
			run:   "train", want: "saved\ndaemon stopped\n",
		},
		"with nothing to save": {run: "sh -c 'echo training; exec sleep 600' | cat\necho next line"},
	} {
		for _, withBash := range []bool{true, false} {
			if tc.needsBash && !withBash {
				continue
			}
			t.Run(fmt.Sprintf("%s, bash %t", name, withBash), func(t *testing.T) {
				t.Parallel()
				assert.Equal(t, tc.want, stop(t, container(t, scripts(t, tc.setup, tc.run), withBash)))
			})
		}
	}
}

func TestAStopReachesAProgramUnderAContainersOwnShell(t *testing.T) {
	for _, setup := range []string{"", "true"} {
		g := group(t, "worker", 1, "spec: {containers: [{name: main, command: [sh], args: [run.sh]}]}")
		g.Setup = setup
		assert.Equal(t, "saved\n", stop(t, container(t, g, true)), "with the setup %q", setup)
	}
}

func TestVariablesOfAnyNameReachTheProgram(t *testing.T) {
	variables := []string{"spark.driver.memory=it's \"4g\" $HOME & \\ `id`\nand more\n", "LOG-LEVEL=", "-x=1"}
	command := group(t, "worker", 1, "spec: {containers: [{name: main, command: [env, '-0']}]}")
	command.Setup = "true"
	for name, g := range map[string]*musterv1.Group{"setup": scripts(t, "env -0", "true"), "run": scripts(t, "", "env -0"), "command": command} {
		wrapper := container(t, g, true)
		wrapper.Env = append(wrapper.Env, variables...)
		output, err := wrapper.Output()
		require.NoError(t, err, name)
		assert.Subset(t, strings.Split(string(output), "\x00"), variables, name)
	}
}
