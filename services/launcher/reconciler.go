package launcher

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/podmuster/muster/internal/bus/lease"
	"github.com/podmuster/muster/internal/daemon/work"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/gang/quota"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/store/projection"
)

// gather lets the changes to a gang's pods share a pass, which visits them all.
const gather = 25 * time.Millisecond

// reconciler makes Kubernetes match the projection. Its queue holds cluster UIDs.
type reconciler struct {
	client    kubernetes.Interface
	site      *site
	fleet     *projection.Projection
	lease     *lease.Lease
	queue     work.Queue
	retention time.Duration
	logger    *zap.Logger
	pods      *kube.Cache[*corev1.Pod]
	services  *kube.Cache[*corev1.Service]
	quotas    *kube.Cache[*corev1.ResourceQuota]
	line      quotaLine

	mu    sync.Mutex
	memos map[string]*memo
	// unlabelled holds, by cluster UID, pods that left the watch without being deleted.
	unlabelled map[string][]*corev1.Pod
	// reported holds the UIDs of the unknown clusters whose pods have been logged.
	reported map[string]bool
}

// memo is what one pass over a cluster leaves for the next. Losing it costs only repeated calls.
type memo struct {
	// option is the fallback that the rest is about.
	option int
	// resolving gets the answer of the registries, if they are being asked.
	resolving chan resolution
	// notBefore and refusals pace the retries after a refusal.
	notBefore time.Time
	refusals  int
	// demand is what the gang was last found to need from quotas.
	demand []quota.Demand
	// lifted and deleted hide the cache's lag behind our own writes.
	lifted, deleted map[types.UID]bool
}

func newReconciler(client kubernetes.Interface, site *site, namespaces []string, retention time.Duration, logger *zap.Logger) (*reconciler, error) {
	queue := work.NewQueue()
	r := &reconciler{
		client: client, site: site, retention: retention, queue: queue, logger: logger,
		memos: map[string]*memo{}, unlabelled: map[string][]*corev1.Pod{}, reported: map[string]bool{},
	}
	var err error
	if r.pods, err = kube.NewCache(client.CoreV1().Pods, &corev1.Pod{}, kube.Watch[*corev1.Pod]{
		Resource: "pods", Namespaces: namespaces, LabelSelector: podmeta.LabelClusterUID, Trim: trimPod,
		Group: func(pod *corev1.Pod) string { return podmeta.ClusterUID(pod) },
		Changed: func(before, after *corev1.Pod) {
			if before == nil || isGated(after) || after.DeletionTimestamp != nil ||
				before.Annotations[podmeta.AnnotationInherited] != after.Annotations[podmeta.AnnotationInherited] {
				queue.AddAfter(podmeta.ClusterUID(after), gather)
			}
		},
		Removed: r.podRemoved,
	}); err != nil {
		return nil, err
	}
	if r.services, err = kube.NewCache(client.CoreV1().Services, &corev1.Service{}, kube.Watch[*corev1.Service]{
		Resource: "services", Namespaces: namespaces, LabelSelector: podmeta.LabelClusterUID,
		Group:   func(service *corev1.Service) string { return podmeta.ClusterUID(service) },
		Changed: func(_, service *corev1.Service) { queue.Add(podmeta.ClusterUID(service)) },
		Removed: func(service *corev1.Service, _ bool) { queue.Add(podmeta.ClusterUID(service)) },
	}); err != nil {
		return nil, err
	}
	r.quotas, err = kube.NewCache(client.CoreV1().ResourceQuotas, &corev1.ResourceQuota{}, kube.Watch[*corev1.ResourceQuota]{
		Resource: "resourcequotas", Namespaces: namespaces,
		Group:   func(quota *corev1.ResourceQuota) string { return quota.Namespace },
		Changed: func(_, quota *corev1.ResourceQuota) { r.line.wake(quota.Namespace, queue) },
		Removed: func(quota *corev1.ResourceQuota, _ bool) { r.line.wake(quota.Namespace, queue) },
	})
	return r, err
}

func trimPod(pod *corev1.Pod) {
	pod.Spec = corev1.PodSpec{SchedulingGates: pod.Spec.SchedulingGates}
	pod.Status.Conditions = nil
}

func (r *reconciler) podRemoved(pod *corev1.Pod, _ bool) {
	uid := podmeta.ClusterUID(pod)
	if pod.DeletionTimestamp == nil {
		r.mu.Lock()
		r.unlabelled[uid] = append(r.unlabelled[uid], pod)
		r.mu.Unlock()
	}
	r.queue.AddAfter(uid, gather)
}

// Reset implements projection.Listener.
func (r *reconciler) Reset(fleet *fold.Fleet) {
	for record := range fleet.Launches() {
		r.queue.Add(record.UID())
	}
	for _, uid := range r.pods.Groups() {
		r.queue.Add(uid)
	}
}

// Changed implements projection.Listener.
func (r *reconciler) Changed(change fold.Change) {
	if change.Work {
		r.queue.Add(change.Record.UID())
	}
}

// reconcile does nothing on a standby, whose first term begins with a look at everything.
func (r *reconciler) reconcile(_ context.Context, uid string) error {
	term, acting := r.lease.Term()
	if acting && r.fleet.AwaitCurrent(term) == nil {
		if err := r.look(term, uid); term.Err() == nil {
			return err
		}
	}
	r.forget(uid)
	return nil
}

func (r *reconciler) look(ctx context.Context, uid string) error {
	p := &pass{reconciler: r, uid: uid}
	if !p.refresh() {
		r.forget(uid)
		r.reportOrphans(uid)
		return nil
	}
	p.memo = r.memoOf(uid, p.plan.Run.Option)
	if err := p.reclaim(ctx); err != nil {
		return err
	}
	if p.plan.Active {
		return p.maintain(ctx)
	}
	r.line.leave(p.namespace(), uid)
	if p.plan.Live {
		return p.failOver(ctx)
	}
	return p.release(ctx)
}

func (r *reconciler) memoOf(uid string, option int) *memo {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.memos[uid]; known == nil || known.option != option {
		r.memos[uid] = &memo{option: option, lifted: map[types.UID]bool{}, deleted: map[types.UID]bool{}}
	}
	return r.memos[uid]
}

func (r *reconciler) forget(uid string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memos, uid)
	delete(r.unlabelled, uid)
}
