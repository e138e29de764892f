package launcher

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// callsAtOnce bounds the requests in flight for one cluster.
const callsAtOnce = 16

// pass is one look at one cluster.
type pass struct {
	*reconciler
	uid  string
	plan *fold.Plan
	memo *memo
	// drawn is the plan's blueprint, once it has been needed, and settings are the site's in it.
	drawn    *blueprint.Blueprint
	settings settings
}

// refresh reads the plan again. It reports false, and keeps the old plan, if the cluster is unknown.
func (p *pass) refresh() bool {
	record, sequence := p.fleet.Record(p.uid)
	if record != nil {
		p.plan, p.drawn = record.Plan(sequence), nil
	}
	return record != nil
}

// stillWanted lets a long run of calls stop as soon as the plan is out of date.
func (p *pass) stillWanted() (wanted bool) {
	p.fleet.View(func(fleet *fold.Fleet) {
		record := fleet.ByUID(p.uid)
		wanted = record != nil && record.Active() && record.Run().Number == p.plan.Run.Number
	})
	return wanted
}

func (p *pass) namespace() string { return p.plan.Status.GetNamespace() }

func (p *pass) podAPI() typedcorev1.PodInterface { return p.client.CoreV1().Pods(p.namespace()) }

// event returns an event based on the plan, with its kind still to be set.
func (p *pass) event() *musterv1.Event {
	return fold.NewEvent(p.plan.Status, p.plan.Run.Number, p.plan.Sequence)
}

func (p *pass) commit(ctx context.Context, event *musterv1.Event) error {
	if err := p.fleet.Commit(ctx, event); err != nil {
		return err
	}
	p.refresh()
	return nil
}

// blueprint is for making pods. It may call Kubernetes, and then its error is a refusal.
func (p *pass) blueprint(ctx context.Context) (*blueprint.Blueprint, error) {
	if p.drawn != nil {
		return p.drawn, nil
	}
	launch, err := p.launch()
	if err != nil {
		return nil, err
	}
	if p.settings, err = p.site.settings(ctx, launch.Spec.GetProxy()); err != nil {
		return nil, err
	}
	if p.drawn, err = blueprint.New(launch, p.settings.Site); err != nil {
		return nil, &refusal{diagnosis: unmergeable()}
	}
	return p.drawn, nil
}

// unmergeable leaves out the library's error, which quotes the template and so may hold secrets.
func unmergeable() *musterv1.Diagnosis {
	return &musterv1.Diagnosis{
		Cause: musterv1.Cause_CAUSE_SPEC_INVALID, Class: musterv1.Class_CLASS_PERMANENT,
		Message: "A template cannot be merged over the site's pod config.",
		Hint:    "Give each item of the template's lists its name, or the other key that Kubernetes merges that list by.",
	}
}

func (p *pass) launch() (blueprint.Launch, error) {
	launch := blueprint.Launch{Cluster: p.plan.Status, Spec: &musterv1.ClusterSpec{}, Timeouts: p.plan.Timeouts, Option: p.plan.Run.Option, Digests: p.plan.Digests}
	if err := proto.Unmarshal(p.plan.Spec, launch.Spec); err != nil {
		return launch, fmt.Errorf("read the stored spec: %w", err)
	}
	return launch, nil
}

// cachedPods leaves out copies in other namespaces: whoever made those, they are not the cluster's.
func (p *pass) cachedPods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range p.pods.Group(p.uid) {
		if pod.Namespace == p.namespace() {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (p *pass) livePods(ctx context.Context) ([]*corev1.Pod, error) {
	list, err := kube.Call(ctx, func(ctx context.Context) (*corev1.PodList, error) {
		return p.podAPI().List(ctx, metav1.ListOptions{LabelSelector: podmeta.LabelClusterUID + "=" + p.uid})
	})
	if err != nil {
		return nil, err
	}
	return kube.Pointers(list.Items), nil
}

// inParallel starts no more calls once one has failed, but lets those in flight finish, so that their
// outcome is known.
func inParallel[T any](items []T, call func(index int, item T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(callsAtOnce)
	for i, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return call(i, item)
		})
	}
	return group.Wait()
}
