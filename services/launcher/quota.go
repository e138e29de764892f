package launcher

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/gang/quota"
	"github.com/podmuster/muster/internal/kube"
)

func (p *pass) mayHaveQuotas() bool {
	return p.quotas.Current() != nil || len(p.quotas.Group(p.namespace())) > 0
}

// stillOverQuota answers from the cache alone, so that a gang that waits makes no calls.
// Giving up needs a fresh refusal, so it reports false once the wait is over.
func (p *pass) stillOverQuota() bool {
	if p.plan.Refusal == nil || p.memo.demand == nil || p.quotas.Current() != nil || p.plan.RefusalWait.Over(time.Now()) {
		return false
	}
	if !p.plan.Run.Started && len(p.sinceFailover(p.cachedPods())) > 0 {
		return false
	}
	refusal := quota.Check(p.quotas.Group(p.namespace()), p.memo.demand)
	if refusal == nil || !diagnose.Same(refusal, p.plan.Refusal) {
		return false
	}
	p.memo.refusals = 0
	return true
}

// checkQuotas refuses unless all of the missing pods fit, by a live read.
func (p *pass) checkQuotas(ctx context.Context, plans *blueprint.Blueprint, missing []podmeta.Place) error {
	p.line.join(p.namespace(), p.uid)
	list, err := kube.Call(ctx, func(ctx context.Context) (*corev1.ResourceQuotaList, error) {
		return p.client.CoreV1().ResourceQuotas(p.namespace()).List(ctx, metav1.ListOptions{})
	})
	// Without the right to read quotas, creating the pods finds them out.
	if apierrors.IsForbidden(err) || err == nil && len(list.Items) == 0 {
		return nil
	}
	if err != nil {
		return refusedBy(err)
	}

	var demand []quota.Demand
	var podRefusal error
	for _, group := range plans.Groups() {
		places := slices.DeleteFunc(slices.Clone(missing), func(place podmeta.Place) bool { return !group.Has(place.Rank) })
		pod := plans.Pod(podmeta.Place{Rank: group.FirstRank})
		quota.DefaultRequests(pod)
		// A dry run shows the pod as it will be charged, after LimitRanges and webhooks.
		if len(places) > 0 {
			admitted, err := p.createPod(ctx, plans.Pod(places[0]), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			switch {
			case err == nil:
				pod = admitted
			case diagnosisIn(err).GetClass() == musterv1.Class_CLASS_WAITING:
				podRefusal = cmp.Or(podRefusal, err)
			default:
				return err
			}
		}
		demand = append(demand, quota.Demand{Pod: pod, Existing: int64(int(group.Replicas) - len(places)), Missing: int64(len(places))})
	}
	p.memo.demand = demand
	if diagnosis := quota.Check(kube.Pointers(list.Items), demand); diagnosis != nil {
		return &refusal{diagnosis: diagnosis, foreseen: true}
	}
	return podRefusal
}
