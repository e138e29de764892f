package audit

import (
	"maps"
	"slices"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// checkStarts judges the pods of one cluster. One that never left its gate has not run: a launcher that
// was paused may create such a pod, which then only has to go.
func (a *auditor) checkStarts(launch Launch, pods []Pod) {
	for _, pod := range pods {
		if pod.Started == 0 {
			continue
		}
		existed := map[int32]bool{}
		var beside, before []string
		for _, other := range pods {
			if other.Place.Run == pod.Place.Run && other.Created <= pod.Started {
				existed[other.Place.Rank] = true
			}
			// Each restart runs every rank again, which is for checkRuns to judge.
			restarted := launch.Recovery != nil && other.Place.Run != pod.Place.Run
			if restarted || other.Place.Rank != pod.Place.Rank || other.Started == 0 || other.Started >= pod.Started {
				continue
			}
			if other.Deleted == 0 || other.Deleted > pod.Started {
				beside = append(beside, other.Name)
			}
			if !launch.Replaces || other.Place.Generation == pod.Place.Generation {
				before = append(before, other.Name)
			}
		}
		a.always(WholeGang, len(existed) == int(launch.Size), "%s started when %d of %d pods existed", pod.Name, len(existed), launch.Size)
		a.always(NotDoubled, len(beside) == 0, "%s started beside %q", pod.Name, beside)
		a.always(RunsOnce, len(before) == 0 && pod.Place.Generation <= launch.Deleted,
			"%s (place %s) ran after %q, with %d pods deleted", pod.Name, pod.Place, before, launch.Deleted)
	}
}

// checkLeftovers compares what is in Kubernetes with what the log says should be.
func (a *auditor) checkLeftovers() {
	pods, services := map[string][]string{}, map[string]int{}
	for _, pod := range a.Pods {
		if pod.Deleted == 0 {
			pods[pod.ClusterUID] = append(pods[pod.ClusterUID], pod.UID)
			a.always(NoLeak, a.truth.byUID[pod.ClusterUID] != nil, "pod %s belongs to no cluster", pod.Name)
		}
	}
	for _, service := range a.Services {
		services[service.ClusterUID]++
		a.always(NoLeak, a.truth.byUID[service.ClusterUID] != nil, "Service %s belongs to no cluster", service.Name)
	}
	for _, uid := range slices.Sorted(maps.Keys(a.truth.byUID)) {
		plan := a.truth.fleet.ByUID(uid).Plan(0)
		var wantPods []string
		var wantServices int
		switch plan.Status.GetState() {
		case musterv1.State_STATE_FAILED, musterv1.State_STATE_TERMINATED:
			a.atLast(NoLeak, plan.Released, "%s has ended, and its name is not free", plan.Status.GetName())
		default:
			wantServices = 1
			for _, slot := range plan.Slots {
				wantPods = append(wantPods, slot.UID)
			}
		}
		slices.Sort(wantPods)
		slices.Sort(pods[uid])
		a.atLast(NoLeak, slices.Equal(pods[uid], wantPods) && services[uid] == wantServices,
			"%s is %s with pods %q and %d Services, and should have %q and %d",
			plan.Status.GetName(), plan.Status.GetState(), pods[uid], services[uid], wantPods, wantServices)
	}
}
