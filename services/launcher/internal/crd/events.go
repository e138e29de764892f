package crd

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/text"
)

// maxEventBytes is what the Events API allows a message.
const maxEventBytes = 1 << 10

// event is a Kubernetes Event about a resource. Its name ends with what it is about, so that a retry or
// a standby does not repeat it.
type event struct{ about, kind, reason, message string }

// eventsBetween has one for a spec that was turned down, and those of each step on the way to the next
// status. The changes are those still known; the latest stands in for any that are not.
func eventsBetween(last, next status, changes []*musterv1.Cluster, latest *musterv1.Cluster, epoch string) (events []event) {
	if verdict := meta.FindStatusCondition(next.Conditions, accepted); next.ObservedGeneration > last.ObservedGeneration &&
		verdict != nil && verdict.Status == metav1.ConditionFalse {
		events = append(events, event{fmt.Sprint("spec", next.ObservedGeneration), corev1.EventTypeWarning, verdict.Reason, verdict.Message})
	}
	if next.ClusterUID == "" || next.ClusterUID != latest.GetUid() {
		return events
	}
	for _, change := range append(changes, latest) {
		step := status{}.withCluster(change, epoch)
		known := change.GetRevision() <= last.revision(epoch) || change.GetRevision() > latest.GetRevision()
		ours := step.ClusterUID == next.ClusterUID || step.ClusterUID == last.ClusterUID
		if !known && ours {
			events, last = append(events, eventsOfStep(last, step, change)...), step
		}
	}
	return events
}

// isStep reports whether a change of status has an Event.
func isStep(before, after *musterv1.Cluster) bool {
	return after.GetState() != before.GetState() || after.GetDiagnosis().GetCause() != before.GetDiagnosis().GetCause() ||
		after.GetRestarts() != before.GetRestarts() || after.GetAbandoned() != nil && before.GetAbandoned() == nil
}

func eventsOfStep(last, step status, cluster *musterv1.Cluster) (events []event) {
	if step.ClusterUID != last.ClusterUID {
		last = status{}
	}
	change := eventOf(cluster)
	if step.State != last.State || step.Cause != last.Cause {
		events = append(events, change)
	}
	if why := cluster.GetLastRestart(); step.Restarts > last.Restarts {
		events = append(events, event{change.about + ".restart", corev1.EventTypeWarning, "Restarting",
			fmt.Sprintf("Restart %d, after %s: %s", step.Restarts, text.Word(why.GetCause()), why.GetMessage())})
	}
	if left := cluster.GetAbandoned(); left != nil && last.Abandoned == nil {
		events = append(events, event{change.about + ".abandoned", corev1.EventTypeWarning, "PodsAbandoned", left.GetMessage() + "\n" + left.GetHint()})
	}
	return events
}

func eventOf(cluster *musterv1.Cluster) event {
	state := text.Word(cluster.GetState())
	e := event{
		about: fmt.Sprintf("%020d", cluster.GetRevision()), kind: corev1.EventTypeNormal, reason: state[:1] + strings.ToLower(state[1:]),
		message: fmt.Sprintf("%s, %d/%d ready", state, cluster.GetReady(), cluster.GetDesired()),
	}
	if diagnosis := cluster.GetDiagnosis(); diagnosis != nil && !stopped(cluster) {
		// The last condition is Ready, whose reason is the cause.
		conditions := cluster.GetConditions()
		e.kind, e.reason = corev1.EventTypeWarning, conditions[len(conditions)-1].GetReason()
		e.message += ": " + diagnosis.GetMessage() + "\n" + diagnosis.GetHint()
	} else if cluster.GetState() == musterv1.State_STATE_DEGRADED {
		e.kind = corev1.EventTypeWarning
	}
	return e
}

func stopped(cluster *musterv1.Cluster) bool {
	return cluster.GetState() == musterv1.State_STATE_TERMINATING || cluster.GetState() == musterv1.State_STATE_TERMINATED
}

// recordEvent only logs a failure, which must not hold up the status.
func (r *reconciler) recordEvent(ctx context.Context, e event) {
	o, now := r.resource, metav1.Now()
	written := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%.8s.%s", o.GetName(), o.GetUID(), e.about)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
		},
		// kubectl prints it as it is.
		Message: text.Head(text.Line(e.message), maxEventBytes), Type: e.kind, Reason: e.reason,
		Source: corev1.EventSource{Component: "muster"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	_, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Event, error) {
		return r.Client.CoreV1().Events(o.GetNamespace()).Create(ctx, written, metav1.CreateOptions{})
	})
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		r.Logger.Warn("cannot record an Event", zap.Stringer("cluster", r.key), zap.Error(err))
	}
}
