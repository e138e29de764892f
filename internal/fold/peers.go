package fold

import (
	"fmt"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// PeerWait stands in a summary between a number of pods and the name of the one that they wait for.
const PeerWait = "waiting for peers, the slowest of which is "

// notePeers lets the pods of a gang with startTogether go on, once none is still on its way. It reports whether it did.
// That holds for the rest of the run, since a pod that is replaced later has peers that are running.
func (r *Record) notePeers() bool {
	arrived := r.tally.in(musterv1.Stage_STAGE_WAITING_FOR_PEERS) + r.tally.up()
	if !r.stored.StartTogether || r.stored.PeersReady || !r.Active() || arrived < r.Status().Desired {
		return false
	}
	r.stored.PeersReady = true
	return true
}

// waitingForPeers is part of a summary, or empty.
func (r *Record) waitingForPeers(slowest *musterv1.Activity) string {
	waiting := r.tally.in(musterv1.Stage_STAGE_WAITING_FOR_PEERS)
	if waiting == 0 || r.stored.PeersReady || slowest.GetPod() == "" {
		return ""
	}
	return fmt.Sprintf("; %d %s%s", waiting, PeerWait, slowest.GetPod())
}
