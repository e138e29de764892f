package e2e

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/muster"
)

// Only the least times are checked, which no slow machine can spoil.
func TestTheLauncherKeepsToItsRateAndTheServers(t *testing.T) {
	t.Parallel()
	const refused, pods, perSecond = 2, 11, 5
	var mu sync.Mutex
	var creates []time.Time
	s := muster.NewServer(t, frontedKubeconfig(t, func(*http.Request) {}, func(w http.ResponseWriter, r *http.Request) bool {
		if !createsPod(r) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if creates = append(creates, time.Now()); len(creates) > refused {
			return false
		}
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}), t.TempDir())
	s.Start(t, "--kube-qps", "5", "--kube-burst", "1")

	c := muster.UserOf(t, s).Launch("train", "", muster.Group{Replicas: pods, Pod: muster.Unplaced})
	assert.Nil(t, c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING).GetDiagnosis())
	mu.Lock()
	defer mu.Unlock()
	require.Len(t, creates, refused+pods)
	assert.GreaterOrEqual(t, creates[refused].Sub(creates[0]), refused*time.Second)
	// The first pod has been answered before the others start, and the burst covers one of those.
	assert.GreaterOrEqual(t, creates[len(creates)-1].Sub(creates[refused]), (pods-2)*time.Second/perSecond)
}
