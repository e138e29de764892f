package fold

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClusterWeighsUntilItExpires(t *testing.T) {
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
	assert.Greater(t, all, int64(recordBytes))
	record := s.fleet.Latest(testKey)
	later := s.fleet.LastTime().Add(time.Second)
	assert.Same(t, record, s.fleet.Spare("ml", later))
	assert.Same(t, record, s.fleet.Spare("", later))
	assert.Nil(t, s.fleet.Spare("a", later))
	assert.Nil(t, s.fleet.Spare("ml", s.fleet.LastTime()))

	_, expired := s.fleet.expire(record.UID())
	require.True(t, expired)
	_, all = s.fleet.Weight("ml")
	assert.Zero(t, all)
	assert.Nil(t, s.fleet.Spare("", later))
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

func TestFleetsShareALargeSpec(t *testing.T) {
	s, launch := newStory(), launchOf(1, "Never")
	launch.Spec.Groups[0].Run = strings.Repeat("#", sharedFrom)
	s.apply(s.launch(launch))
	data, err := s.fleet.Encode()
	require.NoError(t, err)
	decoded, err := Decode(data)
	require.NoError(t, err)
	assert.Same(t, &s.fleet.Latest(testKey).stored.Spec[0], &decoded.Latest(testKey).stored.Spec[0])

	s.apply(s.terminate())
	s.apply(s.released())
	assert.Zero(t, s.fleet.Latest(testKey).sharedSpec)
}
