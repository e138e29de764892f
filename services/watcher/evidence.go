package watcher

import (
	"context"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/kube"
)

// tailsPerBatch bounds the logs read when many pods fail together. The one that leads is among them.
const tailsPerBatch = 3

// readLive reads a pod and its Events from the API server, past the cache.
func (b *batch) readLive(ctx context.Context, slot fold.Slot) (evidence, error) {
	namespace := b.status.GetNamespace()
	pod, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return b.client.CoreV1().Pods(namespace).Get(ctx, slot.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != slot.UID {
		return evidence{gone: true}, nil
	}
	if err != nil {
		return evidence{}, err
	}
	events, err := kube.Call(ctx, func(ctx context.Context) (*corev1.EventList, error) {
		return b.client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + slot.UID})
	})
	if err != nil {
		return evidence{}, err
	}
	// It must classify as the cached pod does.
	trimPod(pod)
	return evidence{pod: pod, events: kube.Pointers(events.Items)}, nil
}

// addLogTails reads the logs behind the first few new diagnoses.
func (b *batch) addLogTails(ctx context.Context, news []finding) {
	var reading sync.WaitGroup
	defer reading.Wait()
	left := tailsPerBatch
	for _, f := range news {
		diagnosis := f.state.Diagnosis
		if left == 0 || f.gone || diagnosis == nil || diagnosis == f.slot.State.GetDiagnosis() {
			continue
		}
		if _, ok := diagnose.LogSource(f.pod, diagnosis); ok {
			left--
			reading.Go(func() { f.state.Diagnosis = b.withLogTail(ctx, f.pod, diagnosis) })
		}
	}
}

// withLogTail does without a log that cannot be read: an unreachable node must not delay the verdict.
func (b *batch) withLogTail(ctx context.Context, pod *corev1.Pod, diagnosis *musterv1.Diagnosis) *musterv1.Diagnosis {
	previous, ok := diagnose.LogSource(pod, diagnosis)
	if !ok {
		return diagnosis
	}
	output, err := kube.LogTail(ctx, b.client, pod, diagnosis.GetContainer(), previous)
	if err != nil {
		b.logger.Warn("cannot read a log", zap.String("pod", pod.Namespace+"/"+pod.Name), zap.Error(err))
	}
	return diagnose.WithPodLog(pod, diagnosis, output)
}
