// Package nodes tries what takes more than one node: how gangs are placed and queued, and how they recover.
//
// Each test adds workers of its own, on which only its pods run, so it may kill them while others go on.
package nodes

import (
	"testing"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestMain(m *testing.M) { harness.Main(m) }

// nodesOf returns the node of each of a cluster's pods, which is "" until the pod is placed.
func nodesOf(c *muster.Cluster) (names []string) {
	c.T.Helper()
	for _, pod := range c.OwnPods() {
		names = append(names, pod.Spec.NodeName)
	}
	return names
}
