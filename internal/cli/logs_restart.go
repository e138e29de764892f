package cli

import (
	"io"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/text"
)

// restartTails holds what led to the gang's last restart, if that has a tail and its container is among the chosen.
func (r *logPrinter) restartTails() []*musterv1.Diagnosis {
	return r.keptTails(&musterv1.Cluster{Name: r.cluster.GetName(), Diagnosis: r.cluster.GetLastRestart()}, nil)
}

func (r *logPrinter) printRestartTail(why *musterv1.Diagnosis) error {
	text.Say(r.stderr, "Cluster %s: restart %s\nThese are the last lines that Muster kept.", fold.KeyOf(r.cluster), render.Restart(r.cluster))
	to := r.source(why.GetPod(), why.GetContainer(), true)
	if _, err := io.WriteString(to, lastOf(why.GetLogTail(), r.tail)); err != nil {
		return err
	}
	return to.Flush()
}

// mentionRestarts keeps a reader from taking the last run's output for all there was.
func (r *logPrinter) mentionRestarts() {
	if r.cluster.GetRestarts() == 0 || r.follow || r.previous {
		return
	}
	more := ""
	if len(r.restartTails()) > 0 {
		more = " --previous prints the last lines before it."
	}
	text.Say(r.stderr, "Cluster %s has had %s, the last after %s.%s",
		fold.KeyOf(r.cluster), text.Count(r.cluster.GetRestarts(), "restart"), text.Word(r.cluster.GetLastRestart().GetCause()), more)
}
