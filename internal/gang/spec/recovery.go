package spec

import (
	"cmp"
	"slices"
	"strings"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func restartPolicyOf(g *musterv1.Group) string {
	return cmp.Or(g.GetTemplate().GetFields()["spec"].GetStructValue().GetFields()["restartPolicy"].GetStringValue(), "Never")
}

func (c *checker) recovery(s *musterv1.ClusterSpec) {
	recovery := s.GetRecovery()
	if recovery == nil {
		return
	}
	if n := recovery.GetRestartsOnLoss(); n < 0 {
		c.add("spec.recovery.restartsOnLoss", "must not be negative, but is %d", n)
	}
	if n := recovery.GetRestartsOnError(); n < 0 {
		c.add("spec.recovery.restartsOnError", "must not be negative, but is %d", n)
	}
	for i, g := range s.GetGroups() {
		if policy := restartPolicyOf(g); policy != "Never" {
			c.add(item("spec.groups", i)+".template.spec.restartPolicy",
				"must be Never with spec.recovery, which restarts the whole gang; %s restarts one pod at a time", quote(policy))
		}
	}
}

func (c *checker) endsWith(s *musterv1.ClusterSpec) {
	var names []string
	for _, g := range s.GetGroups() {
		names = append(names, g.GetName())
	}
	if n := len(s.GetEndsWith()); n > MaxGroups {
		c.add("spec.endsWith", "names %d groups; the limit is %d", n, MaxGroups)
		return
	}
	for i, name := range s.GetEndsWith() {
		switch path, group := item("spec.endsWith", i), slices.Index(names, name); {
		case group < 0:
			c.add(path, "there is no group %s; the groups are %s", quote(name), quote(strings.Join(names, ", ")))
		case restartPolicyOf(s.GetGroups()[group]) == "Always":
			c.add(path, "group %s never completes, because its restartPolicy is Always", quote(name))
		}
	}
}
