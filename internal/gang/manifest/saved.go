package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxSavedBytes is the size of a file of saved pods and Events.
const MaxSavedBytes = 128 << 20

// Saved holds the output of `kubectl get pods,events`.
type Saved struct {
	// Pods are in the order of the file.
	Pods []*corev1.Pod
	// Skipped counts the objects of each other kind.
	Skipped map[string]int

	events map[types.NamespacedName][]*corev1.Event
}

// ReadSaved reads pods and Events, alone or in lists. It skips other kinds and unknown fields,
// because the file may come from any version of Kubernetes.
func ReadSaved(r io.Reader) (*Saved, error) {
	docs, err := documents(r, MaxSavedBytes)
	if err != nil {
		return nil, err
	}
	saved := &Saved{Skipped: map[string]int{}, events: map[types.NamespacedName][]*corev1.Event{}}
	for _, doc := range docs {
		var list struct {
			metav1.TypeMeta

			Items []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(doc, &list); err != nil || list.Kind == "" {
			return nil, errors.New("the file does not hold Kubernetes objects; save them with `kubectl get pods,events -o json`")
		}
		itemKind, isList := strings.CutSuffix(list.Kind, "List")
		if !isList {
			list.Items = []json.RawMessage{doc}
		}
		for i, item := range list.Items {
			// The API server leaves the kind out of the items of a typed list.
			err := saved.add(item, metav1.TypeMeta{APIVersion: list.APIVersion, Kind: itemKind})
			if err != nil && isList {
				return nil, fmt.Errorf("items[%d]: %w", i, err)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return saved, nil
}

func (s *Saved) add(object json.RawMessage, kind metav1.TypeMeta) error {
	if err := json.Unmarshal(object, &kind); err != nil {
		return errors.New("not a Kubernetes object")
	}
	switch {
	case kind.Kind == "Pod":
		pod := new(corev1.Pod)
		if err := json.Unmarshal(object, pod); err != nil {
			return err
		}
		s.Pods = append(s.Pods, pod)
	case kind.Kind == "Event" && strings.HasPrefix(kind.APIVersion, eventsv1.GroupName+"/"):
		event := new(eventsv1.Event)
		if err := json.Unmarshal(object, event); err != nil {
			return err
		}
		s.addEvent(coreEvent(event))
	case kind.Kind == "Event":
		event := new(corev1.Event)
		if err := json.Unmarshal(object, event); err != nil {
			return err
		}
		s.addEvent(event)
	default:
		s.Skipped[kind.Kind]++
	}
	return nil
}

func (s *Saved) addEvent(event *corev1.Event) {
	if about := event.InvolvedObject; cmp.Or(about.Kind, "Pod") == "Pod" {
		key := types.NamespacedName{Namespace: cmp.Or(about.Namespace, event.Namespace), Name: about.Name}
		s.events[key] = append(s.events[key], event)
	}
}

// Events returns the Events of a pod, without those of an earlier pod that had its name.
func (s *Saved) Events(pod *corev1.Pod) (events []*corev1.Event) {
	for _, event := range s.events[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
		if uid := event.InvolvedObject.UID; uid == pod.UID || uid == "" || pod.UID == "" {
			events = append(events, event)
		}
	}
	return events
}

func coreEvent(e *eventsv1.Event) *corev1.Event {
	event := &corev1.Event{
		ObjectMeta:          e.ObjectMeta,
		InvolvedObject:      e.Regarding,
		Related:             e.Related,
		Type:                e.Type,
		Action:              e.Action,
		Reason:              e.Reason,
		Message:             e.Note,
		Source:              e.DeprecatedSource,
		ReportingController: e.ReportingController,
		ReportingInstance:   e.ReportingInstance,
		EventTime:           e.EventTime,
		FirstTimestamp:      e.DeprecatedFirstTimestamp,
		LastTimestamp:       e.DeprecatedLastTimestamp,
		Count:               e.DeprecatedCount,
	}
	if e.Series != nil {
		event.Series = &corev1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return event
}
