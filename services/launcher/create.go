package launcher

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// podsPerEvent keeps an event well within a NATS message.
const podsPerEvent = 2000

// fillVacancies creates the pods that the gang lacks, behind the gate, and records them.
func (p *pass) fillVacancies(ctx context.Context) error {
	vacancies := p.vacancies()
	if len(vacancies) == 0 {
		p.line.leave(p.namespace(), p.uid)
		return nil
	}
	if p.stillOverQuota() {
		p.queue.AddAt(p.uid, p.plan.RefusalWait.Until)
		return errPending
	}
	if err := p.pin(ctx); err != nil {
		return err
	}
	// An earlier create may have worked without our hearing of it, and even a refused duplicate is charged to the quota.
	existing, err := p.livePods(ctx)
	if err != nil {
		return refusedBy(err)
	}
	existing = p.sinceFailover(existing)
	found, missing := adopt(vacancies, existing)
	if !p.plan.Run.Started && len(p.strays(existing)) > 0 {
		// The pods of the last attempt still have our names.
		return errPending
	}
	made, err := p.create(ctx, missing)
	found = append(found, made...)

	if diagnosisIn(err).GetCause() == musterv1.Cause_CAUSE_QUOTA_EXCEEDED && !p.plan.Run.Started {
		if len(found) == 0 && len(existing) == 0 {
			return err
		}
		event := p.event()
		event.Kind = &musterv1.Event_Rollback{Rollback: &musterv1.Rollback{}}
		if err := p.commit(ctx, event); err != nil {
			return err
		}
		return err
	}
	if err := p.record(ctx, found); err != nil {
		return err
	}
	return err
}

// vacancies returns the places that may be filled now, and arranges a pass for the others.
func (p *pass) vacancies() []podmeta.Place {
	var places []podmeta.Place
	for _, slot := range p.plan.Slots {
		switch {
		case slot.UID != "":
		case time.Now().Before(slot.ReplaceTime):
			p.queue.AddAt(p.uid, slot.ReplaceTime)
		default:
			places = append(places, podmeta.Place{Attempt: p.plan.Run.Number, Rank: slot.Rank, Generation: slot.Generation})
		}
	}
	return places
}

// adopt splits vacancies into those whose pod already exists, and the rest.
func adopt(vacancies []podmeta.Place, existing []*corev1.Pod) (found []*musterv1.CreatedPod, missing []podmeta.Place) {
	byPlace := map[podmeta.Place]*corev1.Pod{}
	for _, pod := range existing {
		if place, ok := podmeta.PlaceOf(pod); ok {
			byPlace[place] = pod
		}
	}
	for _, place := range vacancies {
		if pod := byPlace[place]; pod != nil {
			found = append(found, createdPod(place, pod))
		} else {
			missing = append(missing, place)
		}
	}
	return found, missing
}

func createdPod(place podmeta.Place, pod *corev1.Pod) *musterv1.CreatedPod {
	return &musterv1.CreatedPod{Rank: place.Rank, Generation: place.Generation, Name: pod.Name, Uid: string(pod.UID)}
}

// create returns the pods that it made, even with an error.
func (p *pass) create(ctx context.Context, places []podmeta.Place) ([]*musterv1.CreatedPod, error) {
	if len(places) == 0 {
		return nil, nil
	}
	plans, err := p.blueprint(ctx)
	if err != nil {
		return nil, err
	}
	if p.mayHaveQuotas() {
		defer p.line.takeTurn(p.namespace())()
		if err := p.checkQuotas(ctx, plans, places); err != nil {
			return nil, err
		}
	}
	// The first pod goes alone, so that a refusal of them all costs one call.
	first, err := p.createAll(ctx, plans, places[:1])
	if err != nil {
		return nil, err
	}
	rest, err := p.createAll(ctx, plans, places[1:])
	return append(first, rest...), err
}

func (p *pass) createAll(ctx context.Context, plans *blueprint.Blueprint, places []podmeta.Place) ([]*musterv1.CreatedPod, error) {
	made := make([]*musterv1.CreatedPod, len(places))
	err := inParallel(places, func(i int, place podmeta.Place) error {
		if !p.stillWanted() {
			return errPending
		}
		pod, err := p.createPod(ctx, plans.Pod(place), metav1.CreateOptions{})
		if err == nil {
			made[i] = createdPod(place, pod)
		}
		return err
	})
	return slices.DeleteFunc(made, func(pod *musterv1.CreatedPod) bool { return pod == nil }), err
}

func createPod(ctx context.Context, client kubernetes.Interface, wanted *corev1.Pod, options metav1.CreateOptions) (pod *corev1.Pod, err error) {
	// A conflict is a race over the quota's own status, before anything was created.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		pod, err = kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
			return client.CoreV1().Pods(wanted.Namespace).Create(ctx, wanted, options)
		})
		return err
	})
	return pod, err
}

func (p *pass) createPod(ctx context.Context, wanted *corev1.Pod, options metav1.CreateOptions) (*corev1.Pod, error) {
	pod, err := createPod(ctx, p.client, wanted, options)
	if !apierrors.IsAlreadyExists(err) {
		return pod, refusedBy(err)
	}
	holder, getErr := kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return p.podAPI().Get(ctx, wanted.Name, metav1.GetOptions{})
	})
	if getErr == nil && podmeta.ClusterUID(holder) == p.uid {
		// Another launcher made it just now. The next pass adopts it.
		return nil, errPending
	}
	conflict := refusedBy(err)
	diagnosisIn(conflict).Pod = wanted.Name
	return nil, conflict
}

func (p *pass) record(ctx context.Context, pods []*musterv1.CreatedPod) error {
	// One event is the model for all, since the plan moves on with each, perhaps to another attempt.
	event := p.event()
	for chunk := range slices.Chunk(pods, podsPerEvent) {
		event.Kind = &musterv1.Event_Created{Created: &musterv1.Created{Pods: chunk}}
		if err := p.commit(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
