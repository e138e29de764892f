package survey

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/workload"
)

// ErrListing means that a watch has only just begun.
var ErrListing = errors.New("still listing")

// Watch reads a workload from caches. It starts one for each kind when that is first needed.
type Watch struct {
	survey      *Survey
	caches      *kube.Background
	podCache    *watched[*corev1.Pod]
	eventCache  *watched[*corev1.Event]
	objectCache map[[2]string]*watched[*unstructured.Unstructured]
}

// Watch runs until stop is called.
func (s *Survey) Watch(ctx context.Context) (w *Watch, stop func()) {
	w = &Watch{survey: s, caches: kube.InBackground(ctx), objectCache: map[[2]string]*watched[*unstructured.Unstructured]{}}
	core := s.client.CoreV1()
	w.podCache = watch(w, core.Pods, &corev1.Pod{}, "pods", s.pods)
	w.eventCache = watch(w, core.Events, &corev1.Event{}, "Events", metav1.ListOptions{})
	return w, w.caches.Stop
}

// Read fails while any cache may be out of date. What was deleted since the last read shows once more, as it
// last was: an owner may delete a failed pod at once, and a Job may go the moment that it completes.
func (w *Watch) Read(ctx context.Context) (workload.Snapshot, error) {
	snapshot, err := w.survey.read(ctx, w)
	if err == nil {
		w.podCache.forgetShown()
		w.eventCache.forgetShown()
		for _, cache := range w.objectCache {
			cache.forgetShown()
		}
	}
	return snapshot, err
}

func (w *Watch) pods(context.Context) ([]*corev1.Pod, error) { return w.podCache.all() }

func (w *Watch) events(context.Context) ([]*corev1.Event, error) { return w.eventCache.all() }

func (w *Watch) objects(_ context.Context, k kind, name string) ([]*unstructured.Unstructured, error) {
	key := [2]string{k.String(), name}
	if w.objectCache[key] == nil {
		var only metav1.ListOptions
		if name != "" {
			only.FieldSelector = "metadata.name=" + name
		}
		source := func(string) dynamic.ResourceInterface { return w.survey.resource(k) }
		w.objectCache[key] = watch(w, source, &unstructured.Unstructured{}, k.String(), only)
	}
	return w.objectCache[key].all()
}

// watched is a cache, with what has left it.
type watched[T kube.Object] struct {
	cache  *kube.Cache[T]
	broken error
	synced bool

	mu       sync.Mutex
	departed []T
	shown    int
}

func watch[T kube.Object, L runtime.Object, S kube.Source[L]](w *Watch, source func(string) S, example T, what string, only metav1.ListOptions) *watched[T] {
	c := &watched[T]{}
	c.cache, c.broken = kube.NewCache(source, example, kube.Watch[T]{
		Resource: what, Namespaces: []string{w.survey.namespace}, LabelSelector: only.LabelSelector, FieldSelector: only.FieldSelector,
		Optional: true, Group: func(T) string { return "" }, Changed: func(_, _ T) {}, Removed: c.depart,
	})
	if c.broken == nil {
		w.caches.Start(c.cache.Run)
	}
	return c
}

func (c *watched[T]) depart(object T, _ bool) {
	if object.GetDeletionTimestamp() == nil {
		object = object.DeepCopyObject().(T)
		object.SetDeletionTimestamp(new(metav1.Now()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.departed = append(c.departed, object)
}

func (c *watched[T]) all() ([]T, error) {
	if c.broken != nil {
		return nil, c.broken
	}
	// Only a cache that is still listing gives an error with no cause.
	if err := c.cache.Current(); err != nil && !c.synced && errors.Unwrap(err) == nil {
		return nil, ErrListing
	} else if err != nil {
		return nil, err
	}
	present := c.cache.Group("")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.synced, c.shown = true, len(c.departed)
	return slices.Concat(c.departed, present), nil
}

func (c *watched[T]) forgetShown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.departed, c.shown = slices.Delete(c.departed, 0, c.shown), 0
}
