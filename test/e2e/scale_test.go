package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/muster"
)

// This test runs alone: it keeps the API server busy enough to run out other tests' short timeouts.
func TestTwoThousandPods(t *testing.T) {
	const size = 2000
	u := muster.UserOf(t, muster.SharedServer(t))
	began := time.Now()
	c := u.Launch("large", "", muster.Group{Replicas: size, Pod: muster.Unplaced})
	status := c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
	t.Logf("created and let go after %s", time.Since(began))
	assert.Equal(t, []int32{size, size, 0}, muster.Counts(status))
	assert.Less(t, proto.Size(status), 2<<10, "a status does not grow with its cluster")

	pods := c.OwnPods()
	assert.Len(t, pods, size)
	for _, pod := range pods {
		assert.Empty(t, pod.Spec.SchedulingGates, pod.Name)
	}
	began = time.Now()
	c.Terminate()
	t.Logf("released after %s", time.Since(began))
}
