package crd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// clusterIn has its state as the message of Ready.
func clusterIn(state musterv1.State) *musterv1.Cluster {
	c := cluster(7, state, musterv1.Cause_CAUSE_UNSPECIFIED)
	if c.Conditions[0].Message = state.String(); state == musterv1.State_STATE_UP {
		c.Conditions[0].Status = "True"
	}
	return c
}

func TestHealthByTheRulesOfKstatus(t *testing.T) {
	first, second := resource(t, "metadata: {generation: 1}"), resource(t, "metadata: {generation: 2}")
	deleted := resource(t, "metadata: {generation: 2, deletionTimestamp: '2026-01-15T10:00:00Z'}")
	// These have no health yet, like the statuses that the last release stored.
	in := func(state musterv1.State) status {
		return status{}.withVerdict(first, launched, epoch).withCluster(clusterIn(state), epoch)
	}
	up, failed, done := in(musterv1.State_STATE_UP), in(musterv1.State_STATE_FAILED), in(musterv1.State_STATE_SUCCEEDED)
	doubted := func(s status) status {
		s.Current = 2
		return s.withOutlook(&outlook{"": {"blind", "no watcher"}}, "ml")
	}
	relaunched := func(s status, state musterv1.State) status {
		next := clusterIn(state)
		next.Uid = "c2"
		return s.withHealth(false).withVerdict(second, launched, epoch).withCluster(next, epoch)
	}
	wait := verdict{reason: waiting, message: "not yet"}
	const inProgress, current, hasFailed = kstatus.InProgressStatus, kstatus.CurrentStatus, kstatus.FailedStatus

	for title, c := range map[string]struct {
		resource object
		status   status
		want     kstatus.Status
		message  string
	}{
		"waiting to launch":         {first, status{}.withVerdict(first, wait, epoch), inProgress, "not yet"},
		"launched, with no cluster": {first, status{}.withVerdict(first, launched, epoch), inProgress, "launched"},
		"refused":                   {first, status{}.withVerdict(first, nameTaken, epoch), hasFailed, nameTaken.message},
		"INIT":                      {first, in(musterv1.State_STATE_INIT), inProgress, "INIT"},
		"UP":                        {first, up, current, ""},
		"DEGRADED":                  {first, in(musterv1.State_STATE_DEGRADED), inProgress, "DEGRADED"},
		"SUCCEEDED":                 {first, done, current, ""},
		"FAILED":                    {first, failed, hasFailed, "FAILED"},
		"being stopped":             {first, in(musterv1.State_STATE_TERMINATING), hasFailed, "TERMINATING"},
		"stopped":                   {first, in(musterv1.State_STATE_TERMINATED), hasFailed, "TERMINATED"},
		"stopped after its success": {first, in(musterv1.State_STATE_TERMINATED).withHealth(true), current, ""},
		"being deleted":             {deleted, in(musterv1.State_STATE_TERMINATING), kstatus.TerminatingStatus, ""},
		"stale and UP":              {first, doubted(up), inProgress, "no watcher"},
		"no longer stale":           {first, doubted(up).withHealth(false).withOutlook(&outlook{}, "ml"), current, ""},
		"stale and SUCCEEDED":       {first, doubted(done), current, ""},
		"stale and FAILED":          {first, doubted(failed), hasFailed, "FAILED"},
		"expired and SUCCEEDED":     {first, done.withExpiry(), current, ""},
		"expired and FAILED":        {first, failed.withExpiry(), hasFailed, "FAILED"},
		"expired with no end shown": {first, up.withExpiry(), hasFailed, "no longer keeps"},
		"edited after a failure":    {second, failed, inProgress, "generation"},
		"edited after a success":    {second, done, inProgress, "generation"},
		"edited, and waiting":       {second, failed.withHealth(false).withVerdict(second, wait, epoch), inProgress, ""},
		"refused after a success":   {second, done.withVerdict(second, nameTaken, epoch), hasFailed, nameTaken.message},
		"refused while UP":          {second, up.withVerdict(second, nameTaken, epoch), hasFailed, nameTaken.message},
		"INIT after a success":      {second, relaunched(done, musterv1.State_STATE_INIT), inProgress, "INIT"},
		"UP after a failure":        {second, relaunched(failed, musterv1.State_STATE_UP), current, ""},
		"a mirror that is UP":       {first, status{}.withCluster(clusterIn(musterv1.State_STATE_UP), epoch), current, ""},
		"a mirror that has FAILED":  {first, status{}.withCluster(clusterIn(musterv1.State_STATE_FAILED), epoch), hasFailed, "FAILED"},
	} {
		t.Run(title, func(t *testing.T) {
			o, s := c.resource.DeepCopy(), c.status.withHealth(false)
			var err error
			o.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&s)
			require.NoError(t, err)
			result, err := kstatus.Compute(o)
			require.NoError(t, err)
			assert.Equal(t, c.want, result.Status)
			assert.Contains(t, result.Message, c.message)
			assert.Equal(t, s.State == "STATE_UP", meta.IsStatusConditionTrue(s.Conditions, ready), "Ready means UP")
		})
	}
}

func TestHealthCostsNoFurtherWrite(t *testing.T) {
	for state := range musterv1.State_name {
		c := clusterIn(musterv1.State(state))
		shown := status{}.withCluster(c, epoch).withOutlook(&outlook{}, "ml").withHealth(false)
		for i, condition := range shown.Conditions {
			if condition.Type != ready {
				shown.Conditions[i].LastTransitionTime = metav1.NewTime(time.Unix(1, 0))
			}
		}
		assert.Equal(t, shown, shown.withCluster(c, epoch).withOutlook(&outlook{}, "ml").withHealth(false), c.GetState())
	}
}
