package publish

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// gathered returns each counter's value or histogram's sum, by its labels' values.
func gathered(t *testing.T, collector prometheus.Collector) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			values[fmt.Sprint(labels)] = metric.GetCounter().GetValue() + metric.GetHistogram().GetSampleSum()
		}
	}
	return values
}

func (s story) create(at time.Time, run uint32) {
	pods := []*musterv1.CreatedPod{{Name: "a-w-0", Uid: fmt.Sprint("pod", run)}}
	s.apply(at, &musterv1.Event{Attempt: run, Kind: &musterv1.Event_Created{Created: &musterv1.Created{Pods: pods}}})
}

func (s story) see(at time.Time, run uint32, state *musterv1.PodState) {
	pods := []*musterv1.PodObservation{{Uid: fmt.Sprint("pod", run), State: state}}
	s.apply(at, &musterv1.Event{Attempt: run, Kind: &musterv1.Event_Observed{Observed: &musterv1.Observed{Pods: pods}}})
}

func TestEachRestartIsATransitionAndIsCountedOnce(t *testing.T) {
	for offset, want := range map[time.Duration]map[string]float64{
		-time.Hour: {},
		time.Hour:  {"[evicted loss]": 2, "[container_failed error]": 1},
	} {
		at := time.Now().Add(offset)
		s := launchedAt(t, at)
		for run, cause := range []musterv1.Cause{musterv1.Cause_CAUSE_EVICTED, musterv1.Cause_CAUSE_CONTAINER_FAILED, musterv1.Cause_CAUSE_EVICTED} {
			run := uint32(run)
			s.create(at, run)
			if run == 1 {
				s.see(at, run, &musterv1.PodState{Up: true, Ready: true})
			}
			s.see(at, run, &musterv1.PodState{
				Stage: musterv1.Stage_STAGE_SETUP, Ended: true, Diagnosis: &musterv1.Diagnosis{Cause: cause, Class: musterv1.Class_CLASS_PERMANENT},
			})
			s.apply(at, &musterv1.Event{Attempt: run, Kind: &musterv1.Event_Failover{Failover: &musterv1.Failover{}}})
		}
		var told []string
		for _, status := range s.transitions.pending {
			told = append(told, fmt.Sprint(word(status.GetState()), status.GetRestarts()))
		}
		assert.Equal(t, []string{"init0", "init1", "up1", "degraded2", "degraded3"}, told)
		assert.Equal(t, want, gathered(t, s.metrics.restarts))
	}
}

func TestAWaitIsTimedWhenItEnds(t *testing.T) {
	began := time.Now().Add(time.Hour)
	s := launchedAt(t, began)
	s.apply(began, &musterv1.Event{Kind: &musterv1.Event_Refused{Refused: &musterv1.Refused{
		Diagnosis: &musterv1.Diagnosis{Cause: musterv1.Cause_CAUSE_QUOTA_EXCEEDED, Class: musterv1.Class_CLASS_WAITING},
	}}})
	assert.Empty(t, gathered(t, s.metrics.waits))

	s.create(began.Add(3*time.Second), 0)
	s.see(began.Add(3*time.Second), 0, &musterv1.PodState{
		Stage: musterv1.Stage_STAGE_SCHEDULING, Diagnosis: &musterv1.Diagnosis{Cause: musterv1.Cause_CAUSE_SCHEDULING_GATED, Class: musterv1.Class_CLASS_WAITING},
	})
	s.apply(began.Add(10*time.Second), terminate)
	assert.Equal(t, map[string]float64{"[quota]": 3, "[queue]": 7}, gathered(t, s.metrics.waits))
	assert.Empty(t, s.metrics.waiting)
}
