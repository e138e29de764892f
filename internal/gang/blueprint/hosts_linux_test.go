package blueprint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestAnMPILauncherWaitsForItsWorkersNames(t *testing.T) {
	launcher := group(t, "launcher", 1, plain)
	launcher.Run = "mpirun -np 2 --hostfile hosts train"
	first := draw(t, nil, launcher, group(t, "worker", 2, plain)).Pod(podmeta.Place{}).Spec.Containers[0]

	// The last worker's name resolves only at the second try.
	folder := t.TempDir()
	for name, script := range map[string]string{
		"getent": `echo "$2" >>asked; case $2 in *worker-1*) [ -e tried ] || { touch tried; exit 2; } ;; esac`,
		"mpirun": "cat asked",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	wrapper := onTheHost(folder, first.Command...)
	wrapper.Dir = folder
	wrapper.Env = []string{"PATH=" + folder + ":" + os.Getenv("PATH")}
	for _, variable := range first.Env {
		wrapper.Env = append(wrapper.Env, variable.Name+"="+variable.Value)
	}
	output, err := wrapper.Output()
	require.NoError(t, err)
	assert.Equal(t, []string{
		"train-launcher-0.muster-train.ml.svc", "train-worker-0.muster-train.ml.svc",
		"train-worker-1.muster-train.ml.svc", "train-worker-1.muster-train.ml.svc",
	}, strings.Fields(string(output)))
}

func TestOtherProgramsWaitForNoNames(t *testing.T) {
	for _, run := range []string{"torchrun train.py -H 4", "mpirun -np 8 train"} {
		worker := group(t, "worker", 2, plain)
		worker.Run = run
		wrapper := draw(t, nil, worker).Pod(podmeta.Place{}).Spec.Containers[0].Command[2]
		assert.NotContains(t, wrapper, "getent", run)
	}
}
