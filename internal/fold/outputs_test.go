package fold

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func crashed(pod, signature, line string, at time.Time) *v1.PodState {
	d := proto.CloneOf(exited)
	d.Pod, d.Signature, d.ErrorLine, d.LogTail = pod, signature, line, line
	return ended(d, at)
}

func gangUnder(rules Rules, pods int32) *story {
	s := newStory()
	event := s.launch(launchOf(pods, "Never"))
	event.FoldVersion = uint32(rules)
	s.apply(event)
	return s.recordAll()
}

func TestAnErrorOfItsOwnLeadsOverEchoes(t *testing.T) {
	peer, fabric := crashed("peer", "peer-lost", "closed", dawn), crashed("fabric", "network-fabric", "ibv", dawn)
	own, faulty := crashed("own", "", "KeyError", dawn), crashed("faulty", "gpu-fault", "ECC", dawn)
	for want, states := range map[string][]*v1.PodState{"fabric": {peer, fabric}, "own": {peer, fabric, own}, "faulty": {peer, own, faulty}} {
		for rules, want := range map[Rules]string{culpritRules: want, oldestRules: "peer"} {
			together, apart := gangUnder(rules, 3), gangUnder(rules, 3)
			together.see(0, states...)
			assert.Equal(t, want, together.status().Diagnosis.Pod, "in one event, under rules %d", rules)
			apart.after(time.Minute)
			for rank, state := range states {
				apart.see(int32(rank), state)
			}
			assert.Equal(t, want, apart.status().Diagnosis.Pod, "reported late, under rules %d", rules)
		}
	}
}

func TestAnExitThatTheReleaseMayHaveCausedNeverLeads(t *testing.T) {
	s := gangUnder(culpritRules, 3).after(time.Minute)
	s.see(0, crashed("peer", "peer-lost", "closed", dawn))
	assert.False(t, s.see(1, crashed("later", "", "KeyError", s.now.Add(time.Second))))
	assert.False(t, s.see(2, crashed("unread", "", "", dawn)))
	assert.Equal(t, "peer", s.status().Diagnosis.Pod)
}

func TestTheErrorLineIsWithheldWithTheTail(t *testing.T) {
	s := recovering(0, 1).up()
	s.see(0, crashed("own", "disk-full", "secret", dawn))
	for _, status := range []*v1.Cluster{s.status(), s.again().up().status()} {
		require.True(t, HasOutput(status))
		assert.NotContains(t, WithoutLogTail(status).String(), "secret")
		assert.Equal(t, "disk-full", WithoutLogTail(status).LastRestart.Signature)
	}
}

func TestLastLinesAreKeptOnlyFromTheEventThatFailsTheCluster(t *testing.T) {
	kept := func(rules Rules, state *v1.PodState) *v1.Pod {
		s := gangUnder(rules, 2)
		event := s.observed(0, state)
		event.Outputs = map[string]*v1.Output{s.slot(1).UID: {Container: "main", LogTail: "step 7"}}
		s.apply(event)
		s.apply(s.released())
		return s.pods()[1]
	}
	pod := kept(culpritRules, ended(exited, dawn))
	assert.Equal(t, "step 7", pod.GetOutput().GetLogTail())
	WithholdOutput(pod)
	assert.Nil(t, pod.Output)
	assert.Nil(t, kept(culpritRules, isReady).Output)
	assert.Nil(t, kept(oldestRules, ended(exited, dawn)).Output)
}

func TestALargeGangKeepsOneOfEachEnding(t *testing.T) {
	s := gangUnder(culpritRules, 100)
	states := slices.Repeat([]*v1.PodState{crashed("own", "", "KeyError: 7", dawn)}, 98)
	for i := range states[1:] {
		states[i+1] = crashed("alike", "", "KeyError: 8", dawn)
	}
	s.see(0, append(states, crashed("other", "", "TypeError", dawn), crashed("peer", "peer-lost", "closed", dawn))...)
	s.apply(s.released())
	pods := s.pods()
	require.Len(t, pods, PodsKept)
	assert.Equal(t, []string{"own", "other", "peer"}, []string{pods[0].Diagnosis.Pod, pods[PodsKept-2].Diagnosis.Pod, pods[PodsKept-1].Diagnosis.Pod})
}

func TestOnlyAnAnswerSaysThatOutputWasWithheld(t *testing.T) {
	status := &v1.Cluster{Diagnosis: &v1.Diagnosis{Message: "no output"}, LastRestart: &v1.Diagnosis{LogTail: "secret", ErrorLine: "secret"}}
	answer := Withheld(status)
	assert.NotContains(t, answer.String(), "secret")
	assert.True(t, answer.LastRestart.OutputWithheld)
	assert.False(t, answer.Diagnosis.OutputWithheld, "it had no tail")
	assert.False(t, status.LastRestart.OutputWithheld, "the shared status was changed")
	assert.False(t, WithoutLogTail(status).LastRestart.OutputWithheld, "the bucket stores this")
}
