package blueprint

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestContainerWithoutScriptsIsLeftAlone(t *testing.T) {
	pod := draw(t, nil, group(t, "worker", 1, "spec: {containers: [{name: main, args: [serve]}]}")).Pod(podmeta.Place{})
	container := pod.Spec.Containers[0]
	container.Env = nil
	assert.Equal(t, corev1.Container{Name: "main", Args: []string{"serve"}}, container)
	assert.Empty(t, pod.Spec.Volumes)
}

func TestOnlyTheFirstContainerGetsTheScripts(t *testing.T) {
	g := group(t, "worker", 1, "spec: {containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}}}, {name: other}]}")
	g.Setup = "true"
	pod := draw(t, nil, g).Pod(podmeta.Place{})
	assert.Subset(t, pod.Annotations, map[string]string{
		podmeta.AnnotationScripts: "app", podmeta.AnnotationSetup: "readiness", podmeta.AnnotationContainers: "app,other",
	})
	assert.Empty(t, pod.Spec.Containers[1].Command)
	assert.Empty(t, pod.Spec.Containers[1].VolumeMounts)
}

// The test node has only busybox's shell, so this runs the wrapper in whichever others the host has.
func TestWrapperInTheHostsShells(t *testing.T) {
	for name, tc := range map[string]struct {
		setup, run, command string
		output              string
		exitCode            int
		setupFinished       bool
	}{
		"run alone":     {"", `echo '$$ $(X)'; exit 3`, "[]", "$$ $(X)\n", 3, false},
		"setup and run": {"x=1; echo setup; exit 0", `echo "run$x" # comment`, "[echo, unused]", "setup\nrun\n", 0, true},
		"command":       {"true", "", `[printf, "[%s]", "a b", ""]`, "[a b][]", 0, true},
		"failing setup": {"exit 7", "echo ran", "[]", "", 7, false},
		"failing run":   {"true", "exit 7", "[]", "", 7, true},
	} {
		for _, program := range []string{"sh", "dash", "bash"} {
			path, err := exec.LookPath(program)
			if err != nil {
				continue
			}
			t.Run(name+" in "+program, func(t *testing.T) {
				folder := t.TempDir()
				message := filepath.Join(folder, "it's the end")
				require.NoError(t, os.WriteFile(message, nil, 0o600))
				g := group(t, "worker", 1, `spec: {containers: [{name: main, command: `+tc.command+`, terminationMessagePath: "`+message+`"}]}`)
				g.Setup, g.Run = tc.setup, tc.run
				container := draw(t, nil, g).Pod(podmeta.Place{}).Spec.Containers[0]

				args := slices.Concat(container.Command[1:], container.Args)
				for i := range args {
					args[i] = strings.NewReplacer("$$", "$", "$(X)", "expanded", markerDir, folder).Replace(args[i])
				}
				command := exec.Command(path, args...)
				output, err := command.CombinedOutput()
				assert.Equal(t, tc.exitCode, command.ProcessState.ExitCode(), err)
				assert.Equal(t, tc.output, string(output))

				marker, _ := os.ReadFile(filepath.Join(folder, filepath.Base(setupMarker))) // Without setup there is none.
				assert.Equal(t, tc.setupFinished, len(marker) > 0)
				left, err := os.ReadFile(message)
				require.NoError(t, err)
				assert.Equal(t, tc.setup != "" && !tc.setupFinished, strings.Contains(string(left), podmeta.SetupUnfinished))
			})
		}
	}
}
