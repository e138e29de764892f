package fold

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClusterWeighsUntilItIsReleased(t *testing.T) {
	s := started(100, "Never")
	launched, all := s.fleet.Weight("ml")
	assert.Greater(t, launched, int64(100*slotBytes))
	assert.Equal(t, launched, all)

	s.apply(s.relabel("vision"))
	data, err := s.fleet.Encode()
	require.NoError(t, err)
	decoded, err := Decode(data)
	require.NoError(t, err)
	for _, fleet := range []*Fleet{s.fleet, decoded} {
		other, all := fleet.Weight("other")
		assert.Equal(t, []int64{0, launched + int64(len("teamvision"))}, []int64{other, all})
	}

	s.apply(s.terminate())
	s.apply(s.released())
	_, all = s.fleet.Weight("ml")
	assert.Zero(t, all)
}

func TestRequestIDsAreBounded(t *testing.T) {
	s, launch := newStory(), launchOf(1, "Never")
	for i := range 200 {
		launch.RequestId = fmt.Sprint(i)
		s.apply(s.latestRules(s.launch(launch)))
	}
	for id, want := range map[string]Verdict{"0": Answered, "136": Joins, "137": Answered, "199": Answered} {
		launch.RequestId = id
		verdict, _ := s.fleet.Admit(testKey, launch)
		assert.Equal(t, want, verdict, id)
	}
}
