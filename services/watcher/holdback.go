package watcher

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/kube"
)

const (
	// settleTime is how long a pod's exit is held back, in case a peer's loss or OOM kill turns out to be its cause.
	settleTime = 2 * time.Second
	// noticeTime is well over what Kubernetes takes to mark a dead node. One that it has not marked by then is alive.
	noticeTime = 2 * time.Minute
)

// holdBack keeps a pod's failure from being final while a peer's fate may yet explain it, and reports whether it is doing so.
func (b *batch) holdBack(ctx context.Context, f *finding, now time.Time) bool {
	if !f.state.Ended || f.slot.Replaceable || !b.live || f.gone || b.status.GetDesired() == 1 && !diagnose.AwaitsPreemptor(f.state.Diagnosis) {
		return false
	}
	switch failure := f.state.Diagnosis; {
	case (fold.IsExit(failure.GetCause()) || diagnose.AwaitsPreemptor(failure)) && !b.waited(f.slot, "exit", settleTime, now):
		if f.slot.State.GetUp() && b.status.GetState() != musterv1.State_STATE_UP {
			// Meanwhile the pod must not help to make the cluster UP.
			f.state.Ended, f.state.Diagnosis, f.state.EndTime = false, nil, nil
		} else {
			f.state = cmp.Or(f.slot.State, &musterv1.PodState{Stage: musterv1.Stage_STAGE_CREATING})
		}
	case b.countsLosses && !fold.IsLoss(failure) && !b.peersAnswer(ctx, now.Sub(f.report.EndTime) > noticeTime):
		f.state.Ended, f.state.EndTime = false, nil
		f.setDiagnosis(diagnose.Unconfirmed(failure))
		b.requeue(f.slot, time.Now().Add(settleTime))
	default:
		return false
	}
	return true
}

// peersAnswer reports whether the node of every pod that has not ended is alive. With `noticed`, Kubernetes has had the time to say.
func (b *batch) peersAnswer(ctx context.Context, noticed bool) bool {
	if b.answered == nil {
		peers, silent := b.runningPeers()
		b.answered = new(!silent && (noticed || b.askNodes(ctx, peers)))
	}
	return *b.answered
}

// runningPeers returns a pod on each node that has yet to account for one, unless one of those nodes is known to be silent.
func (b *batch) runningPeers() (peers []*corev1.Pod, silent bool) {
	record, sequence := b.fleet.Record(b.status.GetUid())
	if record == nil {
		return nil, false
	}
	asked := map[string]bool{"": true}
	for _, slot := range record.Plan(sequence).Slots {
		pod, ok := b.pods.Get(b.status.GetNamespace(), slot.Name)
		if !ok || string(pod.UID) != slot.UID || asked[pod.Spec.NodeName] {
			continue
		}
		report := diagnose.Pod(pod, b.events.Group(slot.UID), time.Now())
		if report.Ended || report.Completed {
			continue
		}
		if _, silent := b.nodes.silentSince(pod.Spec.NodeName); silent || report.Diagnosis.GetCause() == musterv1.Cause_CAUSE_NODE_LOST {
			return nil, true
		}
		asked[pod.Spec.NodeName], peers = true, append(peers, pod)
	}
	return peers, false
}

// askNodes asks each pod's kubelet for its log, which is the quickest sign of life that there is. A node that
// failed to answer before is asked first and alone, so that a large gang is not asked over and over.
func (b *batch) askNodes(ctx context.Context, peers []*corev1.Pod) bool {
	ask := func(_ int, pod *corev1.Pod) error {
		_, err := kube.LastLines(ctx, b.client, pod, pod.Spec.Containers[0].Name, 0)
		// The kubelet's own answer for a container that has yet to start.
		if err == nil || apierrors.IsBadRequest(err) {
			return nil
		}
		if _, known := b.suspects.LoadOrStore(pod.Spec.NodeName, true); !known {
			time.AfterFunc(noticeTime, func() { b.suspects.Delete(pod.Spec.NodeName) })
		}
		return err
	}
	suspects := slices.DeleteFunc(slices.Clone(peers), func(pod *corev1.Pod) bool {
		_, suspect := b.suspects.Load(pod.Spec.NodeName)
		return !suspect
	})
	return kube.InParallel(suspects, ask) == nil && kube.InParallel(peers, ask) == nil
}
