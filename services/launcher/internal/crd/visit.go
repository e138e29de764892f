package crd

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/store/projection"
)

// visit is one look at one name.
type visit struct {
	*Controller
	fleet *projection.Projection
	desk  Desk
	key   fold.Key

	// resource is nil if there is none, and shown is its status.
	resource object
	shown    status

	// latest is the last cluster of the name, or nil.
	latest                    *musterv1.Cluster
	live, releasing, released bool
	epoch                     string
	sequence                  uint64
	// foreign is set if the resource shows a cluster of another log: another Muster's, or one that was lost.
	foreign bool
}

func (v *visit) run(ctx context.Context, resources *kube.Cache[object]) error {
	v.edit(v.key, func(n *note) {
		v.resource, _ = resources.Get(v.key.Namespace, v.key.Name)
		if n.written != nil && (v.resource == nil || isOlder(v.resource, n.written)) {
			v.resource = n.written
		}
	})
	if v.resource != nil {
		var err error
		if v.shown, err = statusIn(v.resource); err != nil {
			return err
		}
	}
	v.readFleet()
	err := v.act(ctx)
	// Someone else wrote first, and the watch will bring their version.
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		v.edit(v.key, func(n *note) { n.written = nil })
		return nil
	}
	return err
}

func (v *visit) readFleet() {
	v.fleet.View(func(fleet *fold.Fleet) {
		v.epoch, v.sequence, v.latest = fleet.Epoch(), fleet.Sequence(), nil
		v.foreign = v.shown.Epoch != "" && v.shown.Epoch != v.epoch && fleet.ByUID(v.shown.ClusterUID) == nil
		if record := fleet.Latest(v.key); record != nil {
			v.latest, v.live, v.releasing, v.released = record.Status(), record.Live(), record.Releasing(), record.Released()
		}
	})
}

func (v *visit) act(ctx context.Context) error {
	if err := v.stopIfAbandoned(ctx); err != nil {
		return err
	}
	switch {
	case v.resource == nil:
		return v.createMirror(ctx)
	case v.resource.GetDeletionTimestamp() != nil:
		return v.finalize(ctx)
	case isMirror(v.resource) && !hasSpec(v.resource):
		return v.updateMirror(ctx)
	}
	next, err := v.takeInput(ctx)
	// After its own cluster, a resource shows any that takes the name, as every other view does.
	if launchedBy(v.resource, v.latest) || v.isNewer() && meta.IsStatusConditionTrue(next.Conditions, accepted) {
		next = next.showing(v.latest, v.epoch)
	}
	return errors.Join(err, v.show(ctx, next))
}

// isNewer reports whether the name's last cluster is, or came after, the one that the resource shows.
func (v *visit) isNewer() bool {
	return v.latest != nil && (!v.foreign || v.shown.CreateTime.Before(stored(v.latest.GetCreateTime())))
}

func (v *visit) api() dynamic.ResourceInterface {
	return v.Client.Dynamic.Resource(musterClusters).Namespace(v.key.Namespace)
}

// write makes a call that returns the resource, and remembers the answer so that its echo wakes nobody.
func (v *visit) write(ctx context.Context, call func(context.Context) (object, error)) error {
	written, err := kube.Call(ctx, call)
	if err != nil {
		return err
	}
	v.resource = written
	v.edit(v.key, func(n *note) {
		resources := v.resources.Load()
		if resources == nil {
			return
		}
		// The echo may have come first. A write that removed the last finalizer has none.
		cached, ok := resources.Get(v.key.Namespace, v.key.Name)
		if n.written = nil; (!ok || isOlder(cached, written)) && written.GetDeletionTimestamp() == nil {
			n.written = written
		}
	})
	return nil
}

func (v *visit) update(ctx context.Context, change func(object)) error {
	changed := v.resource.DeepCopy()
	change(changed)
	return v.write(ctx, func(ctx context.Context) (object, error) { return v.api().Update(ctx, changed, metav1.UpdateOptions{}) })
}

// show writes a status if it differs, after the Events that lead up to it.
func (v *visit) show(ctx context.Context, next status) error {
	// Another launcher, further on in the log, may have written last.
	if equality.Semantic.DeepEqual(next, v.shown) || next.revision(v.epoch) < v.shown.revision(v.epoch) {
		return nil
	}
	v.announce(ctx, next)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	if err != nil {
		return err
	}
	changed := v.resource.DeepCopy()
	changed.Object["status"] = content
	return v.write(ctx, func(ctx context.Context) (object, error) {
		return v.api().UpdateStatus(ctx, changed, metav1.UpdateOptions{})
	})
}
