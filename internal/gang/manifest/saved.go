package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/internal/gang/spec"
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
		pod, err := readPod(object)
		if err != nil {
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

// slowNumber matches whatever could be a quantity that takes minutes to parse, also behind JSON's escapes.
var slowNumber = regexp.MustCompile(`[\d.][eE][-+]?\d{3,}\s*["},]|\d{65}|\\u00(2[bde]|3\d|[46]5)|"[-+]?[eE][-+]?\d{3}`)

func readPod(object json.RawMessage) (*corev1.Pod, error) {
	pod := new(corev1.Pod)
	if !slowNumber.Match(object) {
		return pod, json.Unmarshal(object, pod)
	}
	var tree map[string]any
	if err := json.Unmarshal(object, &tree); err != nil {
		return nil, err
	}
	// This removes what is not a quantity. Unknown fields are no fault here.
	if invalid, ok := errors.AsType[*spec.InvalidError](spec.CheckShape[corev1.Pod](tree)); ok {
		for _, problem := range invalid.Problems {
			if strings.Contains(problem.Message, "quantity") {
				return nil, fmt.Errorf("%s: %s", problem.Field, problem.Message)
			}
		}
	}
	return pod, convert(tree, pod)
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
