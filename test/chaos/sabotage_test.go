package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/test/chaos/audit"
)

// TestSabotageIsFound shows that what the test records is enough for the audit to fail a real run.
func TestSabotageIsFound(t *testing.T) {
	site := newSite(t)
	t.Run("launch", func(t *testing.T) { sabotageALaunch(t, site) })
	t.Run("restart", func(t *testing.T) { sabotageARestart(t, site) })
}

func sabotageALaunch(t *testing.T, site site) {
	victim := story{plot: staysUp, name: "victim", size: 2}
	r := start(t, site, plan{waves: []wave{{stories: []story{victim}}}}, newTally())
	r.play()
	r.requireSound(r.settle())

	// An earlier revision goes into the bucket again, with a count that it never had.
	forged := proto.CloneOf(r.api.answers.all()[0].Status)
	forged.Ready = 7
	data, err := proto.Marshal(forged)
	require.NoError(t, err)
	_, err = r.broker.bucket.Put(r.ctx, r.namespace+"."+victim.name, data)
	require.NoError(t, err)

	// The last change of state is announced again.
	announced := r.broker.transitions.messages.all()
	last := announced[len(announced)-1]
	_, err = r.broker.servers[0].Publish(r.ctx, last.Subject, last.Data)
	require.NoError(t, err)

	// A second pod starts for a rank.
	pods := r.kube.CoreV1().Pods(r.namespace)
	original, err := pods.Get(r.ctx, r.kubelet.history()[0].Name, metav1.GetOptions{})
	require.NoError(t, err)
	_, err = pods.Create(r.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "double", Labels: original.Labels, Annotations: original.Annotations}, Spec: original.Spec,
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	// An outage is on record, and no view has told of it.
	r.outages.add(audit.Outage{Part: audit.API, Ended: time.Now()})

	// A service ends without a fault.
	r.stack.processes[watcher][0].current.Kill()

	r.requireBroken(
		audit.ViewsAgree, audit.ViewsConverge, audit.NoStepBack, audit.TransitionsOnce,
		audit.NotDoubled, audit.RunsOnce, audit.NoLeak, audit.NoCrash, audit.StaleSaid,
	)
}

func sabotageARestart(t *testing.T, site site) {
	r := start(t, site, plan{waves: []wave{{stories: []story{{plot: crashesOnce, name: "victim", size: 2}}}}}, newTally())
	r.play()
	r.requireSound(r.settle())

	// A pod is removed while its container runs on, and the gang restarts although no story says so.
	played, pods := r.kubelet.history(), r.kube.CoreV1().Pods(r.namespace)
	last := played[len(played)-1].Name
	_, err := pods.Patch(r.ctx, last, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.NoError(t, pods.Delete(r.ctx, last, *metav1.NewDeleteOptions(0)))

	r.requireBroken(audit.RunsApart, audit.RestartsCounted)
}

func (r *run) requireBroken(invariants ...audit.Invariant) {
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		require.NoError(c, r.lookAgain())
		history, err := r.history()
		require.NoError(c, err)
		assert.ElementsMatch(c, invariants, audit.Check(history).Broken())
	}, timeToSettle, 10*pollInterval)
}
