package launcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/services/launcher/internal/registry"
)

// maxImages bounds the registry calls that one launch can ask for.
const maxImages = 100

// resolution is the outcome of asking the registries about a gang's images.
type resolution struct {
	digests map[string]string
	// failures has the most urgent first.
	failures []*musterv1.Diagnosis
}

// pin logs the digests of the gang's images. It asks the registries in the background, so that one that
// hangs holds up neither another cluster nor a request to stop this one.
func (p *pass) pin(ctx context.Context) error {
	// Pinning only the replacements of a gang that started unpinned would gain nothing.
	if p.site.resolver == nil || p.plan.Run.Started && len(p.plan.Digests) == 0 {
		return nil
	}
	if p.memo.resolving != nil {
		select {
		case result := <-p.memo.resolving:
			p.memo.resolving = nil
			if err := p.logDigests(ctx, result); err != nil {
				return err
			}
		default:
			return errPending
		}
	}
	plans, err := p.blueprint(ctx)
	if err != nil {
		return err
	}
	images := slices.DeleteFunc(plans.Unpinned(), func(image blueprint.Image) bool { return p.site.resolver.Skips(image.Name) != "" })
	if len(images) == 0 {
		return nil
	}
	done, settings, namespace := make(chan resolution, 1), p.settings, p.namespace()
	p.memo.resolving = done
	go func() {
		done <- p.site.resolve(ctx, settings, namespace, images)
		p.queue.Add(p.uid)
	}()
	return errPending
}

func (p *pass) logDigests(ctx context.Context, result resolution) error {
	if len(result.digests) > 0 {
		event := p.event()
		event.Kind = &musterv1.Event_Resolved{Resolved: &musterv1.Resolved{Digests: result.digests}}
		if err := p.commit(ctx, event); err != nil {
			return err
		}
	}
	if len(result.failures) > 0 {
		return &refusal{diagnosis: result.failures[0]}
	}
	return nil
}

func (s *site) resolve(ctx context.Context, settings settings, namespace string, images []blueprint.Image) resolution {
	result := resolution{digests: map[string]string{}}
	if len(images) > maxImages {
		result.failures = append(result.failures, &musterv1.Diagnosis{
			Cause: musterv1.Cause_CAUSE_SPEC_INVALID, Class: musterv1.Class_CLASS_PERMANENT,
			Message: fmt.Sprintf("The gang has %d images to resolve, and the limit is %d.", len(images), maxImages),
			Hint:    "Use fewer images, or give their digests yourself.",
		})
		return result
	}
	credentials := map[*corev1.PodSpec]func() ([]*corev1.Secret, error){}
	for _, image := range images {
		credentials[image.Pod] = sync.OnceValues(func() ([]*corev1.Secret, error) { return s.pullSecrets(ctx, namespace, image.Pod) })
	}
	digests, failures := make([]string, len(images)), make([]*musterv1.Diagnosis, len(images))
	// No call returns an error, so that every image gets its verdict.
	_ = inParallel(images, func(i int, image blueprint.Image) error {
		secrets, err := credentials[image.Pod]()
		if failures[i] = diagnosisIn(refusedBy(err)); err != nil && !apierrors.IsForbidden(err) {
			return nil
		}
		unreadable := failures[i]
		digests[i], failures[i] = s.resolver.Resolve(ctx, registry.Request{
			Image: image.Name, Container: image.Container, PullSecrets: secrets, Proxy: settings.registryProxy(),
		})
		if cause := failures[i].GetCause(); cause == musterv1.Cause_CAUSE_IMAGE_AUTH || cause == musterv1.Cause_CAUSE_IMAGE_NOT_FOUND_OR_DENIED {
			// The credentials that could not be read may be good.
			failures[i] = cmp.Or(unreadable, failures[i])
		}
		return nil
	})
	for i, image := range images {
		if failures[i] != nil {
			result.failures = append(result.failures, failures[i])
		} else {
			result.digests[image.Name] = digests[i]
		}
	}
	slices.SortStableFunc(result.failures, byUrgency)
	return result
}

func byUrgency(a, b *musterv1.Diagnosis) int {
	return cmp.Compare(fold.Urgency(a), fold.Urgency(b))
}

// pullSecrets are those that the kubelet will have: the pod's, or else its ServiceAccount's. Like the kubelet,
// it does without one that is missing.
func (s *site) pullSecrets(ctx context.Context, namespace string, pod *corev1.PodSpec) ([]*corev1.Secret, error) {
	names := pod.ImagePullSecrets
	if name := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default"); len(names) == 0 && isObjectName(name) {
		account, err := kube.Call(ctx, func(ctx context.Context) (*corev1.ServiceAccount, error) {
			return s.client.CoreV1().ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
		})
		if err != nil {
			return nil, unlessGone(err)
		}
		names = account.ImagePullSecrets
	}
	var secrets []*corev1.Secret
	for _, name := range names {
		if !isObjectName(name.Name) {
			continue
		}
		secret, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Secret, error) {
			return s.client.CoreV1().Secrets(namespace).Get(ctx, name.Name, metav1.GetOptions{})
		})
		if err == nil {
			secrets = append(secrets, secret)
		} else if unlessGone(err) != nil {
			return secrets, err
		}
	}
	return secrets, nil
}
