package reconcile

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/gang/quota"
)

// state is all that decide knows of a cluster, in one reconcile.
type state struct {
	view
	plan *fold.Plan
	memo *memo
	// succeeded has each verb that has been tried.
	succeeded map[verb]bool
	// live holds the pods of a live read, and those created since.
	live    []*corev1.Pod
	digests map[string]string
	survey  *survey
	// outlook is what an assessment in this reconcile has found.
	outlook musterv1.Outlook
	// impliedQueue is the one that Kueue would give the pods of a gang that has none.
	impliedQueue *musterv1.Queue
	// refusal is the last in this reconcile.
	refusal *musterv1.Diagnosis
	// pending is set if a change must come first, which will bring another reconcile.
	pending bool
}

// view is the clock, the settings and the caches, which may lag.
type view struct {
	now        time.Time
	retention  time.Duration
	pinsImages bool
	cached     []*corev1.Pod
	// unlabelled holds pods that left the watch without being deleted.
	unlabelled []*corev1.Pod
	services   []*corev1.Service
	quotas     []*corev1.ResourceQuota
	// These are set if the cache is in touch with the API server.
	podsCurrent, quotasCurrent bool
	// recovered is when the API server last came back.
	recovered time.Time
	standing  standing
	// placements is set only for a gang that may yield.
	placements []fold.Placement
	// heldBack is set while the gang that this one gave back to awaits its nodes.
	heldBack bool
	// othersMayRestart is set while another gang under the same quotas has lost a pod, and the log does not say so yet.
	othersMayRestart bool
	// abandonedBefore holds the abandoned pods that the gang has yet to take over from the last launch under its name.
	abandonedBefore []*musterv1.AbandonedPod
}

// addOthers adds what the gang needs to know of other gangs. The leaving pods are those of its namespace that have
// failed or are being deleted.
func (v *view) addOthers(plan *fold.Plan, fleet *fold.Fleet, lines *quotaLines, leaving []*corev1.Pod) {
	if plan.Live && v.mayHaveQuota() {
		v.standing = lines.standingOf(plan.Status.GetNamespace(), plan.Status.GetUid())
	}
	if len(v.quotas) > 0 {
		v.othersMayRestart = slices.ContainsFunc(leaving, func(pod *corev1.Pod) bool { return mayBeMadeGood(pod, fleet) })
	}
	v.abandonedBefore = fleet.AbandonedBefore(plan.Status.GetUid())
	if plan.Placement.MayYield {
		v.placements = fleet.Placements()
	}
	v.heldBack = plan.Live && fleet.AwaitsNodes(plan.Run.GaveBackTo)
}

// memo is what one reconcile leaves for the next. Losing it costs only repeated calls.
type memo struct {
	// refusedAt and refusals pace the retries.
	refusedAt time.Time
	refusals  int
	// foreseen is set if the last refusal came from our own sums over the quotas, which need no pacing.
	foreseen bool
	// demand is what the places in measured were found to need from quotas.
	demand   []quota.Demand
	measured []podmeta.Place
	// claimed is the number of missing pods that the line was last told of.
	claimed int
	// surveyedAt paces the surveys.
	surveyedAt time.Time
	// assessedAt and assessments pace the looks at the gang's outlook.
	assessedAt  time.Time
	assessments int
	// written hides the cache's lag behind our own writes.
	written map[types.UID]verb
	// letGo does the same for the removal of the finalizer, which comes on top of other writes.
	letGo map[types.UID]bool
}

func newMemo() *memo {
	return &memo{written: map[types.UID]verb{}, letGo: map[types.UID]bool{}}
}

// verb is a kind of action. A reconcile tries each at most once, so it ends.
type verb int

const (
	reclaimPods verb = iota
	deleteStrays
	relabelPods
	claimQuota
	resolveImages
	takeTurn
	listPods
	checkQueue
	measureDemand
	createPods
	ensureService
	liftGates
	endPeerWait
	deletePods
	logAbandon
	abandonPods
	dropFinalizers
	leaveQueue
	deleteUnqueued
	deleteService
	surveyRoom
	logGiveBack
	logDigests
	logCreated
	logRefusal
	logRollback
	logEnd
	letGo
	logInherited
	logQueue
	assessOutlook
	logOutlook
)

// action is one step for the edge to carry out.
type action struct {
	verb   verb
	pods   []*corev1.Pod
	places []podmeta.Place
	events []*musterv1.Event
	// older holds the gangs whose pending pods a survey reads, and holders those whose nodes it reads.
	older, holders []fold.Placement
}

// result is how an action went. One that failed may still have done part of its work.
type result struct {
	refusal *musterv1.Diagnosis
	pending bool
	pods    []*corev1.Pod
	digests map[string]string
	demand  []quota.Demand
	quotas  []*corev1.ResourceQuota
	survey  *survey
	outlook musterv1.Outlook
	queue   *musterv1.Queue
}

func (r result) succeeded() bool { return r.refusal == nil && !r.pending }

// isChore reports whether a verb's failure must neither hold up the gang nor fail it.
func (v verb) isChore() bool {
	return slices.Contains([]verb{reclaimPods, deleteStrays, relabelPods, dropFinalizers, claimQuota, surveyRoom, abandonPods, letGo, assessOutlook}, v)
}

// learn adds an action's result to the state.
func (s *state) learn(done *action, r result) {
	refusal, foreseen := r.refusal, false
	if r.demand != nil && done.verb == measureDemand {
		s.memo.demand, s.memo.measured = r.demand, done.places
		if overQuota := s.quotaVerdict(r.quotas); overQuota != nil {
			refusal, foreseen = overQuota, true
		}
	}
	s.succeeded[done.verb] = refusal == nil && !r.pending
	s.live, s.pending = append(s.live, r.pods...), s.pending || r.pending
	switch done.verb {
	case resolveImages:
		s.digests = r.digests
	case surveyRoom:
		s.survey, s.memo.surveyedAt = r.survey, s.now
	case checkQueue:
		s.impliedQueue = r.queue
	case claimQuota:
		s.memo.claimed = len(done.places)
	case assessOutlook:
		if r.succeeded() {
			s.outlook, s.memo.assessedAt = r.outlook, s.now
			s.memo.assessments++
		}
	default:
	}
	switch {
	case s.succeeded[done.verb] && done.verb == letGo:
		for _, pod := range done.pods {
			s.memo.letGo[pod.UID] = true
		}
	case s.succeeded[done.verb] && done.verb != reclaimPods && done.verb != dropFinalizers:
		for _, pod := range done.pods {
			s.memo.written[pod.UID] = done.verb
		}
	case refusal != nil && !done.verb.isChore():
		if foreseen || s.now.Sub(s.memo.refusedAt) > 2*maxRetryDelay {
			s.memo.refusals = 0
		}
		s.refusal, s.memo.refusedAt, s.memo.foreseen = refusal, s.now, foreseen
		s.memo.refusals++
	}
}

// follow takes the plan after an event. It reports false if the reconcile must end, because what it has
// learned is of another run or phase. Such an event brings a new reconcile.
func (s *state) follow(plan *fold.Plan) bool {
	old := s.plan
	s.plan = plan
	return plan.Run.Number == old.Run.Number && plan.Active == old.Active && plan.Live == old.Live && plan.Released == old.Released
}
