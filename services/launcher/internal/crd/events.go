package crd

import (
	"context"
	"fmt"
	"slices"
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

// announce records an Event for each change of state or cause between the status that is shown and the next.
func (v *visit) announce(ctx context.Context, next status) {
	if verdict := meta.FindStatusCondition(next.Conditions, accepted); next.ObservedGeneration > v.shown.ObservedGeneration &&
		verdict != nil && verdict.Status == metav1.ConditionFalse {
		v.record(ctx, fmt.Sprint("spec", next.ObservedGeneration), corev1.EventTypeWarning, verdict.Reason, verdict.Message)
	}
	if next.ClusterUID == "" || next.ClusterUID != v.latest.GetUid() {
		return
	}
	var changes []*musterv1.Cluster
	v.edit(v.key, func(n *note) { changes = slices.Clone(n.changes) })
	// The latest stands in for changes from before this launcher's snapshot.
	last := v.shown
	for _, change := range append(changes, v.latest) {
		step := status{}.showing(change, v.epoch)
		known := change.GetRevision() <= last.revision(v.epoch) || change.GetRevision() > v.latest.GetRevision()
		ours := step.ClusterUID == next.ClusterUID || step.ClusterUID == last.ClusterUID
		if known || !ours || step.ClusterUID == last.ClusterUID && step.State == last.State && step.Cause == last.Cause {
			continue
		}
		kind, reason, message := describe(change)
		v.record(ctx, fmt.Sprintf("%020d", change.GetRevision()), kind, reason, message)
		last = step
	}
}

func describe(cluster *musterv1.Cluster) (kind, reason, message string) {
	state := strings.TrimPrefix(cluster.GetState().String(), "STATE_")
	message = fmt.Sprintf("%s, %d/%d ready", state, cluster.GetReady(), cluster.GetDesired())
	if diagnosis := cluster.GetDiagnosis(); diagnosis != nil && cluster.GetState() < musterv1.State_STATE_TERMINATING {
		// The last condition is Ready, whose reason is the cause.
		conditions := cluster.GetConditions()
		return corev1.EventTypeWarning, conditions[len(conditions)-1].GetReason(),
			fmt.Sprintf("%s: %s\n%s", message, diagnosis.GetMessage(), diagnosis.GetHint())
	}
	kind = corev1.EventTypeNormal
	if cluster.GetState() == musterv1.State_STATE_DEGRADED {
		kind = corev1.EventTypeWarning
	}
	return kind, state[:1] + strings.ToLower(state[1:]), message
}

// record names the Event after what it is about, so that a retry or a standby does not repeat it. An Event
// that cannot be written does not hold up the status.
func (v *visit) record(ctx context.Context, about, kind, reason, message string) {
	o, now := v.resource, metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%.8s.%s", o.GetName(), o.GetUID(), about)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
		},
		// kubectl prints it as it is.
		Message: text.Head(text.Line(message), maxEventBytes), Type: kind, Reason: reason,
		Source: corev1.EventSource{Component: "muster"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	_, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Event, error) {
		return v.Client.CoreV1().Events(o.GetNamespace()).Create(ctx, event, metav1.CreateOptions{})
	})
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		v.Logger.Warn("cannot record an Event", zap.Stringer("cluster", v.key), zap.Error(err))
	}
}
