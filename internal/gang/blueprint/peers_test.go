package blueprint

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func podTogether(t *testing.T, container string) *corev1.Pod {
	t.Helper()
	g := group(t, "worker", 1, "spec: {initContainers: [{name: fetch}], containers: [{name: main, image: a.invalid, command: [echo, ran], "+container+"}]}")
	return drawAt(t, Site{}, Launch{Spec: &musterv1.ClusterSpec{StartTogether: true, Groups: []*musterv1.Group{g}}}).Pod(podmeta.Place{})
}

// onTheHost runs a container's or a probe's command with its markers in a folder.
func onTheHost(folder string, args ...string) *exec.Cmd {
	args = slices.Clone(args)
	for i := range args {
		args[i] = strings.NewReplacer("$$", "$", markerDir, folder).Replace(args[i])
	}
	command := exec.Command(args[0], args[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // The wrapper stops the orphans of its group.
	return command
}

func isSet(folder, marker string) bool {
	content, _ := os.ReadFile(filepath.Join(folder, filepath.Base(marker))) // One that is missing is not set.
	return len(content) > 0
}

func TestTheWrapperWaitsForTheStart(t *testing.T) {
	container := podTogether(t, "").Spec.Containers[0]
	waiting := func(t *testing.T) (folder string, wrapper *exec.Cmd, output *strings.Builder) {
		t.Helper()
		folder, output = t.TempDir(), &strings.Builder{}
		wrapper = onTheHost(folder, slices.Concat(container.Command, container.Args)...)
		wrapper.Stdout = output
		require.NoError(t, wrapper.Start())
		require.NoError(t, onTheHost(folder, container.StartupProbe.Exec.Command...).Run())
		assert.False(t, isSet(folder, runMarker))
		return folder, wrapper, output
	}
	t.Run("the start", func(t *testing.T) {
		folder, wrapper, output := waiting(t)
		start := strings.Replace(startDir, markerDir, folder, 1)
		require.NoError(t, os.Mkdir(start, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(start, startFile), []byte("true"), 0o600))
		require.NoError(t, wrapper.Wait())
		assert.Equal(t, "ran\n", output.String())
		assert.NoError(t, onTheHost(folder, container.ReadinessProbe.Exec.Command...).Run())
	})
	t.Run("a stop", func(t *testing.T) {
		_, wrapper, output := waiting(t)
		require.NoError(t, wrapper.Process.Signal(syscall.SIGTERM))
		require.EqualError(t, wrapper.Wait(), "exit status 143")
		assert.Empty(t, output.String())
	})
}

func TestAnExecStartupProbeKeepsItsVerdictAndTimeout(t *testing.T) {
	for check, passes := range map[string]bool{"true": true, "false": false, "sleep 86400": false} {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, filepath.Base(runMarker)), []byte("\n"), 0o600))
		c := &corev1.Container{StartupProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: strings.Fields(check)}}}}
		trackSetup(c, time.Hour, false)
		assert.Equal(t, passes, onTheHost(folder, c.StartupProbe.Exec.Command...).Run() == nil, check)
		assert.Equal(t, passes, isSet(folder, startupMarker), check)
	}
}

func TestOnlyAPodWithProbesOfItsOwnGetsTheSignal(t *testing.T) {
	assert.Len(t, podTogether(t, "").Spec.InitContainers, 1)

	pod := podTogether(t, `readinessProbe: {tcpSocket: {port: 80}},
  resources: {limits: {cpu: 8, memory: 1Ti, nvidia.com/gpu: 8}},
  securityContext: {runAsUser: 7, privileged: true, capabilities: {add: [IPC_LOCK], drop: [ALL]}}`)
	require.Len(t, pod.Spec.InitContainers, 2)
	signal := pod.Spec.InitContainers[1]
	assert.Equal(t, []string{pod.Annotations[podmeta.AnnotationSignal], "a.invalid"}, []string{signal.Name, signal.Image})
	assert.Equal(t, &corev1.SecurityContext{RunAsUser: new(int64(7)), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}, signal.SecurityContext)
	assert.Equal(t, corev1.ResourceList{"cpu": signalNeeds["cpu"], "memory": signalNeeds["memory"]}, signal.Resources.Limits)
	assert.Empty(t, signal.Resources.Requests)
	assert.True(t, *pod.Spec.Containers[0].SecurityContext.Privileged)
}
