package diagnose

import (
	"fmt"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// GaveBack diagnoses a gang that has given its room to an older one. The name is empty for one in another namespace.
func GaveBack(to string) *musterv1.Diagnosis {
	older := "an older gang in another namespace"
	if to != "" {
		older = fmt.Sprintf("the older gang %q", to)
	}
	p := problem{
		verdict: verdict{musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES, waiting,
			"Muster places this gang again once the older one is placed or has ended, and no timeout runs until then. To have room for both, add nodes."},
		message: fmt.Sprintf("The gang gave its pods back, and waits for %s: each held room that the other needed.", older),
	}
	return p.diagnosis("", "")
}
