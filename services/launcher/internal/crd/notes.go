package crd

import (
	"k8s.io/apimachinery/pkg/util/resourceversion"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// note is what the controller remembers about a name. Losing it costs only repeated calls, or an Event.
type note struct {
	// written is the answer to our last write, until the cache has it.
	written object
	// changes are the statuses with a new state or cause that the resource has yet to show.
	changes []*musterv1.Cluster
	// dismissed is the UID of the cluster whose mirror someone deleted.
	dismissed string
}

func keyOf(o object) fold.Key { return fold.Key{Namespace: o.GetNamespace(), Name: o.GetName()} }

// edit changes the note on a name, and drops it when it is empty.
func (c *Controller) edit(key fold.Key, change func(*note)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.notes[key]
	if n == nil {
		n = &note{}
	}
	change(n)
	if c.notes[key] = n; n.written == nil && len(n.changes) == 0 && n.dismissed == "" {
		delete(c.notes, key)
	}
}

func (c *Controller) resourceChanged(_, o object) {
	var own bool
	c.edit(keyOf(o), func(n *note) {
		if n.written != nil && !isOlder(o, n.written) {
			own, n.written = o.GetResourceVersion() == n.written.GetResourceVersion(), nil
		}
		// A standby learns here what the acting launcher has shown.
		if shown, err := statusIn(o); err == nil {
			n.dropChanges(shown.revision(shown.Epoch))
		}
	})
	if !own {
		c.queue.Add(keyOf(o).String())
	}
}

func (c *Controller) resourceRemoved(o object, _ bool) {
	c.edit(keyOf(o), func(n *note) {
		if n.written != nil && n.written.GetUID() == o.GetUID() {
			n.written = nil
		}
		if shown, err := statusIn(o); err == nil && isMirror(o) {
			n.dismissed = shown.ClusterUID
		}
	})
	c.queue.Add(keyOf(o).String())
}

func isOlder(a, b object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order < 0
}

func (n *note) dropChanges(through uint64) {
	for len(n.changes) > 0 && n.changes[0].GetRevision() <= through {
		n.changes = n.changes[1:]
	}
}
