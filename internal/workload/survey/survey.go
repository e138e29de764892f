// Package survey reads what package workload judges, with a user's own credentials. It only gets, lists and watches.
package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/workload"
)

// ErrGone means that the workload has been deleted since it was found.
var ErrGone = errors.New("it was deleted")

// Survey reads one workload.
type Survey struct {
	client          *kube.Client
	catalog         catalog
	kind            kind
	namespace, name string
	uid             types.UID
	// pods narrows the namespace's pods down, where the kind allows that.
	pods metav1.ListOptions
	// warn hears once of each thing that cannot be read, and that an answer can do without.
	warn   func(error)
	warned map[string]bool
}

// source is the API server, or caches of it.
type source interface {
	// objects takes an empty name for all.
	objects(ctx context.Context, k kind, name string) ([]*unstructured.Unstructured, error)
	pods(context.Context) ([]*corev1.Pod, error)
	events(context.Context) ([]*corev1.Event, error)
}

// Find takes a kind by any name that kubectl knows it by.
func Find(ctx context.Context, client *kube.Client, namespace, kindName, name string, warn func(error)) (*Survey, error) {
	kinds, err := readCatalog(ctx, client)
	if err != nil {
		return nil, err
	}
	k, found := kinds.named(kindName)
	if !found {
		return nil, fmt.Errorf("the cluster has no kind %q; `kubectl api-resources` lists them, and -n gives a namespace", kindName)
	}
	s := &Survey{client: client, catalog: kinds, kind: k, namespace: namespace, name: name, warn: warn, warned: map[string]bool{}}
	roots, err := direct{s}.objects(ctx, k, name)
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", k.Kind, err)
	} else if len(roots) == 0 {
		return nil, fmt.Errorf("%s %q not found in %s namespace", k.Kind, name, namespace)
	}
	s.uid, s.pods = roots[0].GetUID(), podsOf(roots[0])
	return s, nil
}

// Kind is the workload's, such as Deployment.
func (s *Survey) Kind() string { return s.kind.Kind }

// podsOf trusts only the selectors that cannot change.
func podsOf(root *unstructured.Unstructured) metav1.ListOptions {
	kind := root.GroupVersionKind().GroupKind()
	if kind == workload.Pod {
		return metav1.ListOptions{FieldSelector: "metadata.name=" + root.GetName()}
	}
	var selector metav1.LabelSelector
	written, found, _ := unstructured.NestedMap(root.Object, "spec", "selector")
	if !found || kind.Group != workload.Deployment.Group && kind != workload.Job || runtime.DefaultUnstructuredConverter.FromUnstructured(written, &selector) != nil {
		return metav1.ListOptions{}
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{LabelSelector: parsed.String()}
}

func (s *Survey) resource(k kind) dynamic.ResourceInterface {
	if k.Namespaced {
		return s.client.Dynamic.Resource(k.resource()).Namespace(s.namespace)
	}
	return s.client.Dynamic.Resource(k.resource())
}

// Read asks the API server.
func (s *Survey) Read(ctx context.Context) (workload.Snapshot, error) { return s.read(ctx, direct{s}) }

func (s *Survey) read(ctx context.Context, from source) (snapshot workload.Snapshot, err error) {
	roots, err := from.objects(ctx, s.kind, s.name)
	if err != nil {
		return snapshot, fmt.Errorf("read the %s: %w", s.kind.Kind, err)
	}
	i := slices.IndexFunc(roots, func(root *unstructured.Unstructured) bool { return root.GetUID() == s.uid })
	if i < 0 {
		return snapshot, ErrGone
	}
	snapshot.Root = roots[i]
	if snapshot.Pods, err = from.pods(ctx); err != nil {
		return snapshot, fmt.Errorf("list the pods: %w", err)
	}
	events, err := from.events(ctx)
	if err = s.doWithout("Events", err); err != nil {
		return snapshot, err
	}
	snapshot.Events = map[types.UID][]*corev1.Event{}
	for _, event := range events {
		snapshot.Events[event.InvolvedObject.UID] = append(snapshot.Events[event.InvolvedObject.UID], event)
	}
	if err := s.addOwners(ctx, from, &snapshot, events); err != nil {
		return snapshot, err
	}
	return snapshot, s.addObstacles(ctx, from, &snapshot, events)
}

func isDenied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// doWithout turns a missing right into a warning.
func (s *Survey) doWithout(what string, err error) error {
	if !isDenied(err) {
		return err
	}
	if !s.warned[what] {
		s.warned[what] = true
		s.warn(fmt.Errorf("cannot read the %s, so a cause may be missed: %w", what, err))
	}
	return nil
}
