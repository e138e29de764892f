package reconcile

import (
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/store/projection"
)

// reportOrphans logs, once, the pods of a cluster that the log does not know. They are never deleted:
// they may be another Muster's, or running work from before the log was lost.
func (r *Reconciler) reportOrphans(uid string) {
	pods := r.pods.Group(uid)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(pods) == 0 {
		delete(r.reported, uid)
		return
	}
	if !r.reported[uid] {
		r.reported[uid] = true
		r.Logger.Warn("orphan pods belong to no cluster in this log, and are left alone; one that is deleted stays until its finalizer is removed",
			zap.String("finalizer", podmeta.Finalizer),
			zap.String("namespace", pods[0].Namespace), zap.String("selector", podmeta.LabelClusterUID+"="+uid),
			zap.String("name", pods[0].Labels[podmeta.LabelCluster]))
	}
}

// Register adds the metric of orphans.
func (r *Reconciler) Register(registry prometheus.Registerer, projected *projection.Projection) {
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "muster_orphan_pods", Help: "Pods with Muster's label that belong to no cluster in the log.",
	}, func() (count float64) {
		if projected.Ready() != nil {
			return 0
		}
		projected.View(func(fleet *fold.Fleet) {
			for _, uid := range r.pods.Groups() {
				if fleet.ByUID(uid) == nil {
					count += float64(len(r.pods.Group(uid)))
				}
			}
		})
		return count
	}))
}
