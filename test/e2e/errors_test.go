package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

const (
	neverRestarts = "restartPolicy: Never"
	losesItsPeer  = `echo "rank $MUSTER_RANK was here"; echo "RuntimeError: [pair.cc:534] Connection closed by peer [192.0.2.7]:4120"; exit 1`
)

func TestTheCulpritLeadsThoughItExitsLast(t *testing.T) {
	u := muster.NewUser(t)
	shared := u.NewFolder()
	c := u.Launch("train", "",
		shared.In(muster.Group{Name: "peer", Replicas: 4, Run: muster.AwaitFile("go") + losesItsPeer}),
		shared.In(muster.Group{Name: "culprit", Run: muster.AwaitFile("crash") + `echo "ValueError: no shard at https://me:hunter2@data.invalid/2"; seq 500; exit 1`}))
	c.Await(muster.Up)
	shared.Touch("go")
	waiting := c.Until("it waits for a culprit", func(s *musterv1.Cluster) bool {
		return s.GetDiagnosis().GetSignature() == "peer-lost" && s.GetReady() == 1
	})
	assert.Equal(t, muster.Degraded, waiting.GetState())
	shared.Touch("crash")

	const line = "ValueError: no shard at https://me:xxxxx@data.invalid/2"
	d := c.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED)
	assert.Equal(t, []string{"train-culprit-0", line, "", "4 peers lost their connection"}, []string{d.GetPod(), d.GetErrorLine(), d.GetSignature(), d.GetOthers()})
	assert.Contains(t, d.GetLogTail(), line)
	assert.True(t, strings.HasSuffix(d.GetLogTail(), "499\n500"), d.GetLogTail())

	assert.Regexp(t, `Error: +ValueError: no shard.*\nPeers: +4 peers lost their connection`, u.Run(0, "status", "train").Stdout.String())

	c.AwaitRelease()
	kept := u.Run(0, "logs", "train").Stdout.String()
	for rank := range 4 {
		assert.Contains(t, kept, fmt.Sprintf("rank %d was here", rank))
	}
}

func TestRanksThatWereStillRunningKeepTheirLastLines(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("train", "",
		muster.Group{Name: "peer", Replicas: 2, Pod: neverRestarts, Run: `echo "rank $MUSTER_RANK waits"; sleep 1000`},
		muster.Group{Name: "culprit", Replicas: 1, Pod: neverRestarts, Run: muster.Latch("crash") + `echo "OSError: [Errno 28] No space left on device"; exit 1`})
	c.Await(muster.Up)
	u.AwaitLog("train-peer-0", "main", "waits")
	u.AwaitLog("train-peer-1", "main", "waits")
	u.Open("train-culprit-0", "crash")
	assert.Equal(t, "disk-full", c.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED).GetSignature())

	c.AwaitRelease()
	kept := u.Run(0, "logs", "train").Stdout.String()
	for _, said := range []string{"rank 0 waits", "rank 1 waits", "No space left"} {
		assert.Contains(t, kept, said)
	}
}

func TestAGPUFaultAmongCrashedPeersIsALoss(t *testing.T) {
	u := muster.NewUser(t)
	// The fault lies too far back for a termination message, so only its log shows it.
	shared := u.NewFolder()
	c := u.Launch("train", "recovery: {restartsOnLoss: 1}",
		shared.In(muster.Group{Name: "peer", Replicas: 7, Run: muster.AwaitFile("go") + losesItsPeer}),
		shared.In(muster.Group{Name: "faulty", Run: muster.AwaitFile("go") + `echo "RuntimeError: CUDA error: uncorrectable ECC error encountered"; seq 1000; exit 1`}))
	c.Await(muster.Up)
	shared.Touch("go")

	restart := c.Until("it restarts or fails", func(s *musterv1.Cluster) bool { return s.GetRestarts() > 0 || s.GetEndTime() != nil }).GetLastRestart()
	assert.Equal(t, []string{"train-faulty-0", "gpu-fault"}, []string{restart.GetPod(), restart.GetSignature()})
	assert.Contains(t, restart.GetHint(), "restart 1 of 1 on loss")
	c.Terminate()
}

func TestExplainFindsTheCulpritAmongLivePods(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("train", "keepOnFailure: true",
		muster.Group{Name: "a", Replicas: 2, Pod: neverRestarts, Run: losesItsPeer},
		muster.Group{Name: "b", Replicas: 1, Pod: neverRestarts, Run: `echo "OSError: [Errno 28] No space left on device"; seq 1000; exit 1`})
	c.Await(musterv1.State_STATE_FAILED)
	harness.Eventually(t, func(collect *assert.CollectT) {
		assert.Regexp(collect, `(?s)Example: +pod train-b-0.*Signature: +disk-full.*2 peers lost their connection`, u.Run(0, "explain").Stdout.String())
	})
}
