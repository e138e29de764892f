package spec

import musterv1 "github.com/podmuster/muster/gen/muster/v1"

func (c *checker) queue(req *musterv1.LaunchClusterRequest) {
	if queue := req.GetSpec().GetQueue(); queue != nil && queue.GetName() == "" {
		c.missing("spec.queue.name", ": the name of a Kueue LocalQueue in the cluster's namespace")
	}
}
