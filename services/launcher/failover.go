package launcher

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// stuckAfter is how long past its grace period a pod may hold up the next attempt. One that is still
// there is on a dead node, or has a finalizer.
const stuckAfter = 30 * time.Second

// failOver releases the pods of an attempt that was given up, and starts the next once a live read finds them gone.
func (p *pass) failOver(ctx context.Context) error {
	pods := p.inTheWay(p.cachedPods())
	if len(pods) == 0 || p.pods.Current() != nil {
		live, err := p.livePods(ctx)
		if err != nil {
			return p.settle(ctx, refusedBy(err))
		}
		if pods = p.inTheWay(live); len(pods) > 0 {
			// The cache has not seen these, so it might not tell of their going.
			p.queue.AddAfter(p.uid, maxRetryDelay)
		}
	}
	if len(pods) > 0 {
		return p.settle(ctx, refusedBy(p.remove(ctx, pods)))
	}
	event := p.event()
	event.Kind = &musterv1.Event_Failover{Failover: &musterv1.Failover{}}
	p.logger.Info("failing over", named(p.plan.Status), zap.Stringer("cause", p.plan.Status.GetDiagnosis().GetCause()))
	return p.commit(ctx, event)
}

// inTheWay never picks a pod of a later attempt, however old the plan is.
func (p *pass) inTheWay(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if place, _ := podmeta.PlaceOf(pod); place.Attempt > p.plan.Run.Number {
			return true
		}
		if pod.DeletionTimestamp == nil {
			return false
		}
		stuck := pod.DeletionTimestamp.Add(stuckAfter)
		if time.Now().Before(stuck) {
			p.queue.AddAt(p.uid, stuck)
			return false
		}
		return true
	})
}

// sinceFailover leaves out the pods of earlier options, which are stuck and have other names.
func (p *pass) sinceFailover(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		place, _ := podmeta.PlaceOf(pod)
		return place.Attempt < p.plan.Run.NamesSince
	})
}
