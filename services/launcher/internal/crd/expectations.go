package crd

import (
	"k8s.io/apimachinery/pkg/util/resourceversion"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// expectations are what the controller remembers about a name. Losing them costs only repeated calls, or an Event.
type expectations struct {
	// written is the answer to our last write, until the cache has it.
	written object
	// changes are the statuses with an Event that the resource has yet to show.
	changes []*musterv1.Cluster
	// dismissed is the UID of the cluster whose mirror, or other resource, someone deleted.
	dismissed string
}

func keyOf(o object) fold.Key { return fold.Key{Namespace: o.GetNamespace(), Name: o.GetName()} }

// edit changes the expectations of a name, and drops them when they are empty.
func (c *Controller) edit(key fold.Key, change func(*expectations)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.expected[key]
	if e == nil {
		e = &expectations{}
	}
	change(e)
	if c.expected[key] = e; e.written == nil && len(e.changes) == 0 && e.dismissed == "" {
		delete(c.expected, key)
	}
}

func (c *Controller) resourceChanged(_, o object) {
	var own bool
	c.edit(keyOf(o), func(e *expectations) {
		if e.written != nil && !isOlder(o, e.written) {
			own, e.written = o.GetResourceVersion() == e.written.GetResourceVersion(), nil
		}
		// A standby learns here what the acting launcher has shown.
		if shown, err := statusIn(o); err == nil {
			e.dropChanges(shown.revision(shown.Epoch))
		}
	})
	if !own {
		c.queue.Add(keyOf(o).String())
	}
}

func (c *Controller) resourceRemoved(o object, _ bool) {
	c.edit(keyOf(o), func(e *expectations) {
		if e.written != nil && e.written.GetUID() == o.GetUID() {
			e.written = nil
		}
		if shown, err := statusIn(o); err == nil && shown.ClusterUID != "" {
			e.dismissed = shown.ClusterUID
		}
	})
	c.queue.Add(keyOf(o).String())
}

func isOlder(a, b object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order < 0
}

func (e *expectations) dropChanges(through uint64) {
	for len(e.changes) > 0 && e.changes[0].GetRevision() <= through {
		e.changes = e.changes[1:]
	}
}
