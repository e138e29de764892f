package durability

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// smallDisk returns a folder with room for 16 MiB, and a function that fills it until its result is called.
func smallDisk(t *testing.T) (folder string, fill func() (free func())) {
	// Mounting needs root, as the node does.
	node.Kubeconfig(t)
	disk := harness.NewDisk(t, 16)
	return disk.Folder, func() func() {
		require.NoError(t, disk.Fill())
		return func() { require.NoError(t, disk.Free()) }
	}
}

func TestAWatcherThatCannotWriteSaysSo(t *testing.T) {
	t.Parallel()
	data, fill := smallDisk(t)
	s := &site{kubernetes: node.Config(t), namespace: node.Namespace(t), world: worldIn(t, data)}
	s.api, s.pods = s.statusd(never), node.Client(t).CoreV1().Pods(s.namespace)
	s.launcher(s.kubernetes, 0)
	s.watcher(s.kubernetes)
	s.launch("train")
	s.await("train", v1.State_STATE_UP)

	free := fill()
	_, err := s.api.LaunchCluster(t.Context(), request(s.namespace, "large", 50<<10))
	require.Error(t, err, "it uses up the log's last page")
	require.NoError(t, s.pods.Delete(t.Context(), "train-w-0", metav1.DeleteOptions{}))
	assert.NotContains(t, s.awaitStaleness("cannot write|cannot follow the event log").GetReason(), "train")

	free()
	s.await("train", v1.State_STATE_FAILED)
	s.awaitStaleness(noReason)
}

func TestADamagedLogIsNotActedOn(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"cut short": func(file []byte) []byte { return file[:len(file)-len(file)/20] },
		"a flipped byte": func(file []byte) []byte {
			file[len(file)-len(file)/20] ^= 0xff
			return file
		},
	} {
		t.Run(name, func(t *testing.T) { refusesDamage(t, damage) })
	}
}

func refusesDamage(t *testing.T, damage func([]byte) []byte) {
	data, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.CopyFS(data, os.DirFS("testdata/v2/data")))
	file := must(filepath.Glob(filepath.Join(data, "jetstream/*/streams/MUSTER_EVENTS/msgs/*.blk")))[0]
	require.NoError(t, os.WriteFile(file, damage(must(os.ReadFile(file))), 0o600))

	// The second time, NATS has tidied the file and finds nothing amiss.
	for range 2 {
		code, output := muster(t, "backup", backup, "--data", data)
		assert.NotZero(t, code)
		assert.Regexp(t, "the event log is damaged.*muster restore", output)
	}
	code, output := muster(t, "backup", backup, "--data", data, "--damaged")
	require.Zero(t, code, output)
	restored := t.TempDir()
	code, output = muster(t, "restore", backup, "--data", restored)
	require.Zero(t, code, output)
	assert.NotEmpty(t, worldIn(t, restored).statusd(never).list(0).GetClusters())

	r := worldIn(t, data).startStatusd(never)
	harness.Eventually(t, func(c *assert.CollectT) {
		_, err := r.ListClusters(t.Context(), &v1.ListClustersRequest{})
		assert.ErrorContains(c, err, "the event log is damaged")
	})
}
