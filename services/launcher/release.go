package launcher

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// forceAfter is how long past its grace period a pod with nothing running may stay. The kubelet
// ignores a delete while a pull hangs.
const forceAfter = 10 * time.Second

// release deletes what an ended cluster does not keep, and frees its name once no pod is left.
func (p *pass) release(ctx context.Context) error {
	err := p.clear(ctx)
	if p.plan.Status.GetState() == musterv1.State_STATE_TERMINATING {
		// Someone is waiting for the pods to go, so the status says why they do not.
		return p.settle(ctx, err)
	}
	return err
}

func (p *pass) clear(ctx context.Context) error {
	pods := p.cachedPods()
	if !p.plan.Released && (len(pods) == 0 || p.pods.Current() != nil) {
		var err error
		if pods, err = p.livePods(ctx); err != nil {
			return refusedBy(err)
		}
		if len(pods) > 0 {
			// The cache has not seen these, so it might not tell of their going.
			p.queue.AddAfter(p.uid, maxRetryDelay)
		}
	}
	if len(pods) > 0 {
		return refusedBy(p.remove(ctx, p.unwanted(pods)))
	}
	if !p.plan.Released || len(p.services.Group(p.uid)) > 0 {
		if err := p.deleteService(ctx); err != nil {
			return refusedBy(err)
		}
	}
	p.forget(p.uid)
	event := p.event()
	switch {
	case !p.plan.Released:
		event.Kind = &musterv1.Event_Released{Released: &musterv1.Released{}}
	case p.outlivedRetention(p.plan.ReleaseTime):
		event.Kind = &musterv1.Event_Expired{Expired: &musterv1.Expired{}}
	default:
		return nil
	}
	return p.commit(ctx, event)
}

// outlivedRetention arranges a pass for when it will be true.
func (p *pass) outlivedRetention(since time.Time) bool {
	if time.Since(since) >= p.retention {
		return true
	}
	p.queue.AddAt(p.uid, since.Add(p.retention))
	return false
}

// unwanted picks the pods that an ended cluster does not keep. One that succeeded keeps its pods for
// their logs, unless an injected container would hold their resources for ever.
func (p *pass) unwanted(pods []*corev1.Pod) []*corev1.Pod {
	succeeded := p.plan.Status.GetState() == musterv1.State_STATE_SUCCEEDED
	if p.plan.Releasing || succeeded && p.outlivedRetention(p.plan.Status.GetEndTime().AsTime()) {
		return pods
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return !p.isStray(pod) && pod.DeletionTimestamp == nil && (!succeeded || !runsInjectedContainer(pod))
	})
}

func runsInjectedContainer(pod *corev1.Pod) bool {
	own := strings.Split(pod.Annotations[podmeta.AnnotationContainers], ",")
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Terminated == nil && !slices.Contains(own, status.Name)
	})
}

func (p *pass) strays(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !p.isStray(pod) })
}

// isStray reports whether a pod can never again be part of the gang. That stays true however far the
// log has moved on, so a launcher that was paused cannot delete a good pod.
func (p *pass) isStray(pod *corev1.Pod) bool {
	place, ok := podmeta.PlaceOf(pod)
	if !ok || int(place.Rank) >= len(p.plan.Slots) {
		return false
	}
	switch slot := p.plan.Slots[place.Rank]; {
	case slot.UID == string(pod.UID):
		return false
	case place.Attempt != p.plan.Run.Number:
		return place.Attempt < p.plan.Run.Number
	case place.Generation != slot.Generation:
		return place.Generation < slot.Generation
	default:
		// A copy under another name, as `kubectl debug` makes, is somebody's tool.
		return slot.UID != "" && slot.Name == pod.Name
	}
}

// remove deletes pods, and forces out those that the kubelet leaves behind.
func (p *pass) remove(ctx context.Context, pods []*corev1.Pod) error {
	var due []*corev1.Pod
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp == nil:
			if !p.memo.deleted[pod.UID] {
				due = append(due, pod)
			}
		case hasRunningContainer(pod), pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0:
		case time.Since(pod.DeletionTimestamp.Time) < forceAfter:
			p.queue.AddAt(p.uid, pod.DeletionTimestamp.Add(forceAfter))
		default:
			due = append(due, pod)
		}
	}
	err := inParallel(due, func(_ int, pod *corev1.Pod) error {
		options := onlyIf(pod.UID)
		if pod.DeletionTimestamp != nil {
			options.GracePeriodSeconds = new(int64)
		}
		return unlessGone(kube.Do(ctx, func(ctx context.Context) error { return p.podAPI().Delete(ctx, pod.Name, options) }))
	})
	if err == nil {
		for _, pod := range due {
			p.memo.deleted[pod.UID] = true
		}
	}
	return err
}

func hasRunningContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses),
		func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}

func (p *pass) deleteService(ctx context.Context) error {
	services := p.client.CoreV1().Services(p.namespace())
	err := kube.Do(ctx, func(ctx context.Context) error {
		service, err := services.Get(ctx, blueprint.ServiceName(p.plan.Status), metav1.GetOptions{})
		if err != nil || podmeta.ClusterUID(service) != p.uid {
			return err
		}
		return services.Delete(ctx, service.Name, onlyIf(service.UID))
	})
	return unlessGone(err)
}

func onlyIf(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
}

// unlessGone drops the errors of a delete whose object is gone, or has given its name to another.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
