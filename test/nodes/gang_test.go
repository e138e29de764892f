package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

func TestAGangSpansTwoNodes(t *testing.T) {
	u := muster.NewUser(t)
	workers := u.AddWorkers(2, node.GPUs(4))
	// Each pod's setup ends only once it has reached both by name.
	c := u.Launch("pair", "", muster.Group{Replicas: 2, GPUs: 3, Setup: `
		echo "rank $MUSTER_RANK" >/tmp/rank && httpd -h /tmp
		for host in pair-worker-0.muster-pair pair-worker-1.muster-pair; do
			until timeout 2 wget -qO- "http://$host/rank"; do sleep 0.2; done
		done`})

	c.Await(muster.Up)
	assert.ElementsMatch(t, []string{workers[0].Name, workers[1].Name}, nodesOf(c))
	u.AwaitLog("pair-worker-0", "main", "rank 1")
	u.AwaitLog("pair-worker-1", "main", "rank 0")
	c.Terminate()
}
