package fold

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

var (
	testKey = Key{"ml", "train"}
	dawn    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// story writes events as the services would, each based on all that came before.
type story struct {
	fleet *Fleet
	now   time.Time
	// key is testKey, if unset.
	key Key
}

func newStory() *story { return &story{fleet: NewFleet(), now: dawn} }

// started returns a story in which a gang has been launched and recorded.
func started(pods int32, policy string) *story {
	s := newStory()
	s.apply(s.launch(launchOf(pods, policy)))
	for rank := range pods {
		s.apply(s.created(rank))
	}
	return s
}

func launchOf(pods int32, policy string) *v1.Launch {
	template, err := structpb.NewStruct(map[string]any{"spec": map[string]any{"restartPolicy": policy}})
	if err != nil {
		panic(err)
	}
	return &v1.Launch{
		Spec:       &v1.ClusterSpec{Groups: []*v1.Group{{Name: "w", Replicas: &pods, Template: template}}},
		Profiles:   []*v1.Profile{{Key: fmt.Sprint(pods)}, {Key: "other", Resources: map[string]string{"cpu": "2"}}},
		SpecDigest: fmt.Sprint(pods, policy),
		Timeouts: &v1.Timeouts{
			Blocked: durationpb.New(30 * time.Second), Transient: durationpb.New(5 * time.Minute),
			Schedule: durationpb.New(10 * time.Minute), Pull: durationpb.New(20 * time.Minute),
			Init: durationpb.New(30 * time.Minute), Setup: durationpb.New(40 * time.Minute),
		},
	}
}

func (s *story) record() *Record     { return s.fleet.Latest(cmp.Or(s.key, testKey)) }
func (s *story) status() *v1.Cluster { return s.record().Status() }

func (s *story) slot(rank int32) Slot {
	slot, _ := s.record().Slot(rank)
	return slot
}

func (s *story) after(d time.Duration) *story {
	s.now = s.now.Add(d)
	return s
}

func (s *story) apply(event *v1.Event) bool {
	_, applied := s.fleet.Apply(s.fleet.Sequence()+1, proto.CloneOf(event))
	return applied
}

func (s *story) event(set func(*v1.Event)) *v1.Event {
	key := cmp.Or(s.key, testKey)
	status, attempt := &v1.Cluster{Namespace: key.Namespace, Name: key.Name}, uint32(0)
	if record := s.record(); record != nil {
		status, attempt = record.Status(), record.Run().Number
	}
	event := NewEvent(status, attempt, s.fleet.Sequence())
	event.Time = timestamppb.New(s.now)
	set(event)
	return event
}

func (s *story) launch(launch *v1.Launch) *v1.Event {
	return s.event(func(e *v1.Event) {
		e.ClusterUid, e.Attempt, e.Kind = fmt.Sprint("cluster-", s.fleet.Sequence()), 0, &v1.Event_Launch{Launch: launch}
	})
}

func (s *story) created(rank int32) *v1.Event {
	pod := &v1.CreatedPod{Rank: rank, Generation: s.slot(rank).Generation, Name: fmt.Sprint("train-w-", rank), Uid: fmt.Sprint("pod-", s.fleet.Sequence())}
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Created{Created: &v1.Created{Pods: []*v1.CreatedPod{pod}}} })
}

// observed gives the states to the ranks from the first onwards.
func (s *story) observed(first int32, states ...*v1.PodState) *v1.Event {
	observed := &v1.Observed{}
	for i, state := range states {
		rank := first + int32(i)
		observed.Pods = append(observed.Pods, &v1.PodObservation{Rank: rank, Uid: s.slot(rank).UID, State: state})
	}
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Observed{Observed: observed} })
}

func (s *story) see(first int32, states ...*v1.PodState) bool {
	return s.apply(s.observed(first, states...))
}

func (s *story) refused(diagnosis *v1.Diagnosis) *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Refused{Refused: &v1.Refused{Diagnosis: diagnosis}} })
}

func (s *story) deadline(rank int32, podUID string, diagnosis *v1.Diagnosis) *v1.Event {
	return s.event(func(e *v1.Event) {
		e.Kind = &v1.Event_Deadline{Deadline: &v1.Deadline{Rank: rank, PodUid: podUID, Diagnosis: diagnosis}}
	})
}

func (s *story) rollback() *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Rollback{Rollback: &v1.Rollback{}} })
}

func (s *story) failover() *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Failover{Failover: &v1.Failover{}} })
}

func (s *story) resolved(digests map[string]string) *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Resolved{Resolved: &v1.Resolved{Digests: digests}} })
}

func (s *story) terminate() *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Terminate{Terminate: &v1.Terminate{}} })
}

func (s *story) released() *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Released{Released: &v1.Released{}} })
}

func (s *story) relabel(team string) *v1.Event {
	return s.event(func(e *v1.Event) {
		e.Kind = &v1.Event_Relabel{Relabel: &v1.Relabel{Labels: map[string]string{"team": team}}}
	})
}

func (s *story) expired() *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Expired{Expired: &v1.Expired{}} })
}

func (s *story) giveUpAfter() time.Duration {
	if at := s.status().GetDiagnosis().GetGiveUpTime(); at != nil {
		return at.AsTime().Sub(dawn)
	}
	return 0
}

func problemOf(cause v1.Cause, class v1.Class) *v1.Diagnosis {
	return &v1.Diagnosis{Cause: cause, Class: class, Message: cause.String(), LogTail: "output"}
}

var (
	unreachable = problemOf(v1.Cause_CAUSE_IMAGE_NETWORK, v1.Class_CLASS_BLOCKED)
	crashLoop   = problemOf(v1.Cause_CAUSE_INIT_FAILED, v1.Class_CLASS_BLOCKED)
	notFound    = problemOf(v1.Cause_CAUSE_IMAGE_NOT_FOUND, v1.Class_CLASS_PERMANENT)
	exited      = problemOf(v1.Cause_CAUSE_CONTAINER_FAILED, v1.Class_CLASS_PERMANENT)
	oomKilled   = problemOf(v1.Cause_CAUSE_OOM_KILLED, v1.Class_CLASS_PERMANENT)
	evicted     = problemOf(v1.Cause_CAUSE_EVICTED, v1.Class_CLASS_TRANSIENT)
	noRoom      = problemOf(v1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES, v1.Class_CLASS_WAITING)
	queued      = problemOf(v1.Cause_CAUSE_SCHEDULING_GATED, v1.Class_CLASS_WAITING)
	quotaFull   = problemOf(v1.Cause_CAUSE_QUOTA_EXCEEDED, v1.Class_CLASS_WAITING)
	apiDown     = problemOf(v1.Cause_CAUSE_API_UNAVAILABLE, v1.Class_CLASS_TRANSIENT)
	timedOut    = problemOf(v1.Cause_CAUSE_STAGE_TIMEOUT, v1.Class_CLASS_STALLED)

	isReady     = &v1.PodState{Progress: 9, Initialized: true, Ready: true, Up: true}
	isCompleted = &v1.PodState{Progress: 9, Initialized: true, Completed: true, Up: true}
)

func in(stage v1.Stage, diagnosis *v1.Diagnosis) *v1.PodState {
	return &v1.PodState{Stage: stage, Diagnosis: diagnosis, Initialized: stage == v1.Stage_STAGE_SETUP}
}

func pulling(image string, progress int32, diagnosis *v1.Diagnosis) *v1.PodState {
	return &v1.PodState{Stage: v1.Stage_STAGE_PULLING, Step: image, Progress: progress, Diagnosis: diagnosis}
}

func ended(diagnosis *v1.Diagnosis, at time.Time) *v1.PodState {
	return &v1.PodState{Stage: v1.Stage_STAGE_SETUP, Initialized: true, Ended: true, Diagnosis: diagnosis, EndTime: timestamppb.New(at)}
}

func gone(state *v1.PodState) *v1.PodState {
	state = proto.CloneOf(state)
	state.Gone = true
	return state
}
