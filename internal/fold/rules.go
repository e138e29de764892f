package fold

import musterv1 "github.com/podmuster/muster/gen/muster/v1"

// Rules is a version of the fold. A launch pins the one that it was accepted under, and every event about it
// is stamped and judged by that. So a release that would fold an event differently raises FoldVersion, and
// asks for a record's rules wherever it differs.
type Rules uint32

const (
	// FoldVersion is the version that this release gives a new launch.
	FoldVersion = 3
	// oldestRules also serve version 1, to which they only add fallbacks, pinned images and timelines.
	oldestRules Rules = 2
	// placingRules add queues, give-backs, the quota's line and startTogether.
	placingRules Rules = 3
	// recoveryRules add restarts, the history of runs, abandoned pods, and the end of a cluster that can never recover.
	recoveryRules Rules = 3
	// boundedRules forget old request IDs.
	boundedRules Rules = 3
	// culpritRules put a pod's own error before its peers' lost connections, and keep the pods' last lines.
	culpritRules Rules = 3
	// readBackRules keep a spec after its release, so that it can be corrected and launched again.
	readBackRules Rules = 3
)

// causesSince holds each cause that the oldest rules lack, with the first rules that have it.
var causesSince = map[musterv1.Cause]Rules{
	musterv1.Cause_CAUSE_QUEUE_UNAVAILABLE: placingRules,
	musterv1.Cause_CAUSE_SILENT:            recoveryRules,
}

// cause is a diagnosis' cause as far as these rules know it, so that a build that has more causes folds the same.
func (rules Rules) cause(diagnosis *musterv1.Diagnosis) musterv1.Cause {
	cause := diagnosis.GetCause()
	if _, named := musterv1.Cause_name[int32(cause)]; !named || causesSince[cause] > rules {
		return musterv1.Cause_CAUSE_UNKNOWN
	}
	return cause
}

func (r *Record) rules() Rules { return Rules(r.stored.Rules) }

// RulesFor returns the version to stamp on an event about a cluster. An older release can thus follow the
// launches that it accepted, whichever release reports on them.
func (f *Fleet) RulesFor(uid string) Rules {
	if record := f.byUID[uid]; record != nil {
		return record.rules()
	}
	return FoldVersion
}
