package fold

import (
	"slices"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// stageOrder is the order in which a pod passes through the stages, after the value for no stage.
var stageOrder = [...]musterv1.Stage{
	musterv1.Stage_STAGE_UNSPECIFIED,
	musterv1.Stage_STAGE_CREATING,
	musterv1.Stage_STAGE_SCHEDULING,
	musterv1.Stage_STAGE_PREPARING,
	musterv1.Stage_STAGE_PULLING,
	musterv1.Stage_STAGE_INITIALIZING,
	musterv1.Stage_STAGE_SETUP,
	musterv1.Stage_STAGE_WAITING_FOR_PEERS,
}

// Stages are those of a pod that is not up, in order.
var Stages = stageOrder[1:]

func position(stage musterv1.Stage) int { return slices.Index(stageOrder[:], stage) }

// StageBefore reports whether a pod comes to one stage before another. No stage at all comes first.
func StageBefore(a, b musterv1.Stage) bool { return position(a) < position(b) }

// RunsCode reports whether a pod in a stage has got as far as running the user's code.
func RunsCode(stage musterv1.Stage) bool {
	return !StageBefore(stage, musterv1.Stage_STAGE_INITIALIZING)
}

// stageOf is unspecified only for a pod that is up.
func stageOf(state *musterv1.PodState) musterv1.Stage {
	switch {
	case state == nil:
		return musterv1.Stage_STAGE_CREATING
	case state.GetUp():
		return musterv1.Stage_STAGE_UNSPECIFIED
	case !slices.Contains(Stages, state.GetStage()):
		return musterv1.Stage_STAGE_SETUP
	default:
		return state.GetStage()
	}
}
