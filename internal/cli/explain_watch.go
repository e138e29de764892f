package cli

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/text"
)

// batchTime gathers changes, so that pods that fail together are told of together.
const batchTime = 500 * time.Millisecond

// podWatch keeps pods and their Events current. The caches list again when a watch breaks.
type podWatch struct {
	pods   *kube.Cache[*corev1.Pod]
	events *kube.Cache[*corev1.Event]

	mu      sync.Mutex
	touched map[string]bool
}

func newPodWatch(l *livePods) (w *podWatch, err error) {
	w = &podWatch{touched: map[string]bool{}}
	pods := kube.Watch[*corev1.Pod]{
		Resource: "pods", Namespaces: []string{l.namespace}, LabelSelector: l.selector, Group: podKey,
		Changed: func(_, pod *corev1.Pod) { w.touch(podKey(pod)) },
		Removed: func(pod *corev1.Pod, _ bool) { w.touch(podKey(pod)) },
	}
	events := kube.Watch[*corev1.Event]{
		Resource: "Events", Namespaces: []string{l.namespace}, FieldSelector: eventsOfPods, Group: eventKey,
		Changed: func(_, event *corev1.Event) { w.touch(eventKey(event)) },
		Removed: func(*corev1.Event, bool) {}, // That an Event has expired is no news.
	}
	if l.name != "" {
		pods.FieldSelector = "metadata.name=" + l.name
		events.FieldSelector += ",involvedObject.name=" + l.name
	}
	if w.pods, err = kube.NewCache(l.client.CoreV1().Pods, &corev1.Pod{}, pods); err != nil {
		return nil, err
	}
	w.events, err = kube.NewCache(l.client.CoreV1().Events, &corev1.Event{}, events)
	return w, err
}

func (w *podWatch) touch(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.touched[key] = true
}

func (w *podWatch) takeTouched() (touched map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	touched, w.touched = w.touched, map[string]bool{}
	return touched
}

// runQuietly runs caches until stop is called. client-go would log each retry on standard error.
func runQuietly(ctx context.Context, caches ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	var running sync.WaitGroup
	for _, run := range caches {
		running.Go(func() { _ = run(ctx) }) // A cache reports its trouble through Current.
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// told is the latest finding for each pod.
type told map[string]finding

// review judges again the pods that were touched or are due, and returns what is news.
func (t told) review(touched map[string]bool, judge func(key string) (finding, bool), now time.Time) (changed, deleted []finding) {
	for key, f := range t {
		if at := f.report.RecheckAt; !at.IsZero() && !at.After(now) {
			touched[key] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(touched)) {
		before, known := t[key]
		after, exists := judge(key)
		if known && (!exists || after.pod.UID != before.pod.UID) {
			deleted, known = append(deleted, before), false
			delete(t, key)
		}
		if !exists {
			continue
		}
		if known && after.report.Vague && before.report.Diagnosis != nil {
			after.report.Diagnosis = before.report.Diagnosis
		}
		if !known || after.state() != before.state() || !diagnose.Same(after.report.Diagnosis, before.report.Diagnosis) {
			changed = append(changed, after)
		}
		t[key] = after
	}
	return changed, deleted
}

// printChanges explains the pods, and then each change, until Ctrl-C.
func (o *explainOptions) printChanges(ctx context.Context, out io.Writer, live *livePods) error {
	// A plain list first, so that a wrong address or a missing right is an error and not a long wait.
	findings, err := live.explain(ctx, time.Now())
	if err != nil {
		return err
	}
	known := told{}
	for _, f := range findings {
		known[podKey(f.pod)] = f
	}
	switch {
	case o.output != formatText:
		err = o.writeChanges(out, findings, nil)
	case live.name != "":
		findings[0].print(out, "", time.Now())
	default:
		printOverview(out, findings, o.allNamespaces, time.Now())
	}
	if err != nil {
		return err
	}

	watch, err := newPodWatch(live)
	if err != nil {
		return err
	}
	for key := range known {
		watch.touch(key) // It may go before the watch begins.
	}
	defer runQuietly(ctx, watch.pods.Run, watch.events.Run)()
	health := watchHealth{stderr: live.stderr, since: time.Now()}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(batchTime):
		}
		now := time.Now()
		if usable, err := health.check(watch.pods.Current(), watch.events.Current(), now); err != nil {
			return err
		} else if !usable {
			continue
		}
		changed, deleted := known.review(watch.takeTouched(), func(key string) (finding, bool) {
			for _, pod := range watch.pods.Group(key) {
				return finding{pod, diagnose.Pod(pod, watch.events.Group(key), now)}, true
			}
			return finding{}, false
		}, now)
		live.addLogs(ctx, changed)
		if o.output == formatText {
			o.sayChanges(out, changed, deleted, now)
		} else if len(changed)+len(deleted) > 0 {
			if err := o.writeChanges(out, changed, deleted); err != nil {
				return err
			}
		}
	}
}

// watchPatience is how long a watch may be out of touch before the user hears of it.
const watchPatience = 3 * time.Second

// watchHealth says when the watches are lost and when they are back.
type watchHealth struct {
	stderr io.Writer
	// since is when both were last current.
	since       time.Time
	lost, blind bool
}

// check reports whether the caches are fit to judge by.
func (h *watchHealth) check(pods, events error, now time.Time) (usable bool, _ error) {
	if apierrors.IsForbidden(pods) {
		return false, pods
	}
	overdue := now.Sub(h.since) > watchPatience
	if pods == nil && events != nil && !h.blind && (overdue && !h.lost || apierrors.IsForbidden(events)) {
		say(h.stderr, "warning: a cause may be missed: %v", events)
		h.blind = true
	}
	switch {
	case pods != nil && overdue && !h.lost:
		say(h.stderr, "warning: this view may be out of date; reconnecting (%v)", pods)
		h.lost = true
	case pods == nil && h.lost:
		say(h.stderr, "Reconnected.")
		h.lost, h.since = false, now
	}
	if usable = pods == nil && (events == nil || h.blind); usable {
		h.since = now
	}
	return usable, nil
}

func (o *explainOptions) sayChanges(w io.Writer, changed, deleted []finding, now time.Time) {
	lead := now.Format(time.TimeOnly) + "  "
	for _, f := range deleted {
		verdict := "is gone"
		if o.selector != "" {
			verdict += ", or no longer matches"
		}
		say(w, "%sPod %s %s.", lead, text.Line(f.name(true)), verdict)
	}
	for _, f := range changed {
		if f.report.Diagnosis == nil {
			f.print(w, lead, now)
		}
	}
	for _, group := range groupByCause(changed) {
		if len(group) == 1 {
			group[0].print(w, lead, now)
		} else {
			group.print(w, lead, o.allNamespaces, now)
		}
	}
}

func (o *explainOptions) writeChanges(w io.Writer, changed, deleted []finding) error {
	pods := []podEntry{}
	for _, f := range deleted {
		pods = append(pods, podEntry{Namespace: f.pod.Namespace, Name: f.pod.Name, State: podDeleted})
	}
	for _, f := range changed {
		entry := f.entry()
		entry.State = f.state()
		pods = append(pods, entry)
	}
	if o.output == formatYAML {
		say(w, "---")
	}
	return o.output.write(w, map[string]any{"pods": pods})
}
