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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/gang/podmeta"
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

// addOwners lists each kind that may stand between the root and its pods. Owner references lead only upwards,
// so for an unknown root those are the kinds that the namespace's pods lead to, and those that may lack pods.
func (s *Survey) addOwners(ctx context.Context, from source, snapshot *workload.Snapshot, events []*corev1.Event) error {
	needed, known := workload.Between(s.kind.groupKind())
	kinds, referenced := slices.Clone(needed), map[schema.GroupKind]bool{}
	add := func(kind schema.GroupKind) {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	follow := func(object metav1.Object) {
		for _, reference := range object.GetOwnerReferences() {
			if kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(); !known && reference.UID != s.uid {
				add(kind)
				referenced[kind] = true
			}
		}
	}
	if !known {
		kinds = append(kinds, workload.Job, workload.Deployment, workload.ReplicaSet, workload.StatefulSet, workload.DaemonSet)
		for _, pod := range snapshot.Pods {
			follow(pod)
		}
		for _, event := range events {
			if kind := event.InvolvedObject.GroupVersionKind().GroupKind(); kind.Group != "" && event.Type == corev1.EventTypeWarning {
				add(kind)
			}
		}
	}
	isQueued := func(object *unstructured.Unstructured) bool { return object.GetLabels()[podmeta.KueueLabelQueue] != "" }
	if isQueued(snapshot.Root) {
		add(workload.KueueWorkload)
	}
	for i := 0; i < len(kinds); i++ {
		// Of the core group, a list would hold Secrets or every Node.
		k, served := s.catalog.of(kinds[i])
		if !served || !k.Namespaced || k.Group == "" && k.Kind != "ReplicationController" {
			continue
		}
		objects, err := from.objects(ctx, k, "")
		switch {
		case err == nil:
		case slices.Contains(needed, kinds[i]) || !isDenied(err):
			return fmt.Errorf("list the %s: %w", k, err)
		case referenced[kinds[i]] || kinds[i] == workload.KueueWorkload:
			_ = s.doWithout(k.String(), err) // It is denied, so this only warns.
		}
		for _, object := range objects {
			if follow(object); isQueued(object) {
				add(workload.KueueWorkload)
			}
		}
		snapshot.Owners = append(snapshot.Owners, objects...)
	}
	return nil
}

// addObstacles reads the quotas and the ServiceAccounts, if a controller has blamed one. Without the right, its word stands.
func (s *Survey) addObstacles(ctx context.Context, from source, snapshot *workload.Snapshot, events []*corev1.Event) error {
	var quota, account bool
	for _, complaint := range diagnose.Complaints(events) {
		name, _ := complaint.Quota()
		quota, account = quota || name != "", account || complaint.ServiceAccount() != ""
	}
	if quota {
		objects, err := from.objects(ctx, kind{Version: "v1", Name: "resourcequotas", Namespaced: true}, "")
		if err != nil && !isDenied(err) {
			return fmt.Errorf("list the quotas: %w", err)
		} else if err == nil {
			snapshot.Quotas = map[string]*corev1.ResourceQuota{}
		}
		for _, object := range objects {
			typed := &corev1.ResourceQuota{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
				return fmt.Errorf("read quota %q: %w", object.GetName(), err)
			}
			snapshot.Quotas[typed.Name] = typed
		}
	}
	if account {
		objects, err := from.objects(ctx, kind{Version: "v1", Name: "serviceaccounts", Namespaced: true}, "")
		if err != nil && !isDenied(err) {
			return fmt.Errorf("list the ServiceAccounts: %w", err)
		} else if err == nil {
			snapshot.ServiceAccounts = map[string]bool{}
		}
		for _, object := range objects {
			snapshot.ServiceAccounts[object.GetName()] = true
		}
	}
	return nil
}
