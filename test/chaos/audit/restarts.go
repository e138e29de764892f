package audit

import (
	"fmt"
	"slices"
	"strings"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// checkRestarts wants one restart for each that the test brought about, in order.
func (a *auditor) checkRestarts(launch Launch, statuses []*musterv1.Cluster) {
	counted, spent := 0, map[bool]int{}
	for _, status := range statuses {
		if int(status.GetRestarts()) == counted {
			continue
		}
		if !a.always(RestartsCounted, int(status.GetRestarts()) == counted+1 && counted < len(launch.Restarts),
			"%s went from %d to %d restarts, and should have %d: %v", launch.Key, counted, status.GetRestarts(), len(launch.Restarts), status) {
			return
		}
		want, got := launch.Restarts[counted], status.GetLastRestart()
		counted++
		spent[want.OnLoss]++
		// Only the hint shows the budget that was charged.
		charge := fmt.Sprintf("restart %d of %d on error", spent[false], launch.Recovery.GetRestartsOnError())
		if want.OnLoss {
			charge = fmt.Sprintf("restart %d of %d on loss", spent[true], launch.Recovery.GetRestartsOnLoss())
		}
		a.always(RestartsCounted, slices.Contains(want.Causes, got.GetCause()) && strings.Contains(got.GetHint(), charge),
			"%s should have had %s, after one of %v: %v", launch.Key, charge, want.Causes, got)
	}
	a.atLast(RestartsCounted, counted == len(launch.Restarts), "%s has had %d of %d restarts", launch.Key, counted, len(launch.Restarts))
}

// checkRuns wants the runs of one cluster one after another, and none that no restart accounts for.
func (a *auditor) checkRuns(launch Launch, pods []Pod) {
	runs := map[uint32]bool{}
	for _, pod := range pods {
		if pod.Started == 0 {
			continue
		}
		runs[pod.Place.Run] = true
		var running []string
		for _, old := range pods {
			if old.Place.Run < pod.Place.Run && old.Started != 0 && !old.Unreachable && (old.StopTime.IsZero() || old.StopTime.After(pod.StartTime)) {
				running = append(running, old.Name)
			}
		}
		a.always(RunsApart, len(running) == 0, "%s started while %q ran", pod.Name, running)
	}
	a.always(RestartsCounted, len(runs) <= len(launch.Restarts)+1, "%s ran %d times, with %d restarts", launch.Key, len(runs), len(launch.Restarts))
}
