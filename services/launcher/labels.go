package launcher

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// relabel passes the cluster's changed labels and annotations on to its pods.
func (p *pass) relabel(ctx context.Context) error {
	if !p.plan.Relabelled {
		return nil
	}
	launch, err := p.launch()
	if err != nil {
		return err
	}
	// Labels do not depend on the proxy, whose Secret it would take a call to read.
	plans, err := blueprint.New(launch, blueprint.Site{PodConfig: p.site.PodConfig})
	if err != nil {
		return err
	}
	return inParallel(p.plan.Slots, func(_ int, slot fold.Slot) error {
		pod, ok := p.pods.Get(p.namespace(), slot.Name)
		if !ok || string(pod.UID) != slot.UID {
			return nil
		}
		if patch := plans.Relabel(pod, slot.Rank); patch != "" {
			return p.patch(ctx, pod, patch)
		}
		return nil
	})
}

// reclaim brings back into view any pod whose label someone removed, so that it is not leaked.
func (p *pass) reclaim(ctx context.Context) error {
	p.mu.Lock()
	pods := p.unlabelled[p.uid]
	p.mu.Unlock()
	if len(pods) == 0 {
		return nil
	}
	if err := inParallel(pods, func(_ int, pod *corev1.Pod) error {
		return p.patch(ctx, pod, fmt.Sprintf(`{"metadata":{"uid":%q,"labels":{%q:%q}}}`, pod.UID, podmeta.LabelClusterUID, p.uid))
	}); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unlabelled[p.uid] = p.unlabelled[p.uid][len(pods):]
	return nil
}
