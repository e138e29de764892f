package fold

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestEveryNewCauseNamesTheRulesThatBroughtIt(t *testing.T) {
	// The first and last value of each family in the oldest rules. This list never changes.
	var oldest []int32
	for _, family := range [][2]int32{{0, 2}, {100, 106}, {200, 203}, {300, 303}, {400, 410}, {500, 506}, {600, 604}} {
		for cause := family[0]; cause <= family[1]; cause++ {
			oldest = append(oldest, cause)
		}
	}
	for cause, name := range v1.Cause_name {
		assert.Equal(t, slices.Contains(oldest, cause), causesSince[v1.Cause(cause)] == 0, name)
	}
}

func TestACauseFromLaterRulesFoldsAsUnknown(t *testing.T) {
	told := func(cause v1.Cause) *v1.Cluster {
		s, launch := newStory(), launchOf(2, "Never")
		event := s.launch(launch)
		event.FoldVersion = uint32(oldestRules)
		s.apply(event)
		s.recordAll().see(0, pulling("a", 1, unreachable), pulling("a", 1, &v1.Diagnosis{Cause: cause, Class: v1.Class_CLASS_PERMANENT}))
		status := proto.CloneOf(s.status())
		require.Equal(t, cause, status.Diagnosis.Cause)
		status.Diagnosis.Cause = 0
		return status
	}
	for _, cause := range append(slices.Collect(maps.Keys(causesSince)), 9999) {
		assert.True(t, proto.Equal(told(v1.Cause_CAUSE_UNKNOWN), told(cause)), cause)
	}
}

func TestALaunchKeepsItsRules(t *testing.T) {
	s := newStory()
	event := s.launch(launchOf(1, "Never"))
	event.FoldVersion = 1
	s.apply(event)
	assert.Equal(t, oldestRules, s.fleet.RulesFor(s.record().UID()))
	assert.EqualValues(t, FoldVersion, s.fleet.RulesFor("a new launch"))
}

func TestEveryStageHasAPlaceInTheOrder(t *testing.T) {
	for stage, name := range v1.Stage_name {
		assert.Contains(t, stageOrder, v1.Stage(stage), name)
	}
}

func TestARevisionCopiesEveryFieldOfTheStatus(t *testing.T) {
	status := &v1.Cluster{}
	message := status.ProtoReflect()
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		switch field := fields.Get(i); {
		case field.IsMap():
			message.Mutable(field).Map().Set(protoreflect.ValueOf("key").MapKey(), protoreflect.ValueOf("value"))
		case field.IsList():
			message.Mutable(field).List().AppendMutable()
		case field.Message() != nil:
			message.Mutable(field)
		default:
			message.Set(field, protoreflect.ValueOf(map[protoreflect.Kind]any{
				protoreflect.StringKind: "a", protoreflect.Uint64Kind: uint64(1), protoreflect.Uint32Kind: uint32(1),
				protoreflect.Int32Kind: int32(1), protoreflect.EnumKind: protoreflect.EnumNumber(1),
			}[field.Kind()]))
		}
	}
	assert.True(t, proto.Equal(status, shallowCopy(status)))
}

func TestACopyIsWholeAndStaysAsItWas(t *testing.T) {
	s := withFallbacks("other")
	s.see(0, pulling("a", 1, unreachable))
	copied, want := s.record().Copy(), proto.Clone(s.record().stored)
	progress := s.progress()
	s.see(1, pulling("a", 1, notFound))
	s.apply(s.failover())
	s.recordAll().see(0, isReady, isReady)
	assert.True(t, proto.Equal(want, copied.stored))
	assert.True(t, proto.Equal(progress, copied.Progress(nil, s.now)))
}
