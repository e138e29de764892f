package spec

import musterv1 "github.com/podmuster/muster/gen/muster/v1"

// startTogether needs a command to hold back, and the image's entrypoint is unknown.
func (c *checker) startTogether(s *musterv1.ClusterSpec) {
	if !s.GetStartTogether() || c.err() != nil {
		return
	}
	for i, g := range s.GetGroups() {
		template, _ := DecodeTemplate(g.GetTemplate().AsMap())
		if g.GetRun() == "" && g.GetSetup() == "" && len(template.Spec.Containers[0].Command) == 0 {
			c.missing(item("spec.groups", i)+".run", " with startTogether, which cannot hold back the image's entrypoint; put that in run or in the container's command")
		}
	}
}
