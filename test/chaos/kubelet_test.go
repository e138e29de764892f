package chaos

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/test/chaos/audit"
)

const (
	// No scheduler has this name, so the node's kubelet never sees these pods.
	playedScheduler  = "played"
	plotAnnotation   = "chaos.invalid/plot"
	victimAnnotation = "chaos.invalid/victim"
)

// kubelet records the life of every pod. For played pods it also writes the status that a kubelet would.
type kubelet struct {
	mu    sync.Mutex
	pods  []audit.Pod
	index map[types.UID]int
}

func (k *kubelet) history() []audit.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.pods)
}

func (k *kubelet) edit(pod *corev1.Pod, change func(*audit.Pod)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, known := k.index[pod.UID]; !known {
		place, _ := podmeta.PlaceOf(pod)
		k.index[pod.UID] = len(k.pods)
		k.pods = append(k.pods, audit.Pod{Name: pod.Name, UID: string(pod.UID), ClusterUID: podmeta.ClusterUID(pod), Place: place})
	}
	change(&k.pods[k.index[pod.UID]])
}

// watchPods does not use an informer, which may skip a pod's whole life when it lists again.
func (r *run) watchPods(namespace string) {
	pods := r.kube.CoreV1().Pods(namespace)
	list, err := pods.List(r.ctx, metav1.ListOptions{})
	require.NoError(r.t, err)
	changes, err := watchtools.NewRetryWatcherWithContext(r.ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	require.NoError(r.t, err)
	r.background.Go(func() {
		position := 0
		for change := range changes.ResultChan() {
			pod, ok := change.Object.(*corev1.Pod)
			if !ok {
				assert.Error(r.t, r.ctx.Err(), "the watch of pods broke: %v", change.Object)
				return
			}
			position++
			r.kubelet.edit(pod, func(life *audit.Pod) {
				if life.Created == 0 {
					life.Created = position
				}
				if life.Started == 0 && len(pod.Spec.SchedulingGates) == 0 {
					life.Started, life.StartTime = position, time.Now()
					if pod.Spec.SchedulerName == playedScheduler {
						r.background.Go(func() { r.runPod(pod) })
					}
				}
				if change.Type == watch.Deleted {
					life.Deleted = position
				}
			})
		}
	})
}

func (r *run) runPod(pod *corev1.Pod) {
	place, _ := podmeta.PlaceOf(pod)
	hash := fnv.New64()
	hash.Write([]byte(pod.Name))
	random := rand.New(rand.NewPCG(r.plan.seed, hash.Sum64()))
	step := func(phase corev1.PodPhase, state corev1.ContainerState) bool {
		return sleep(r.ctx, time.Duration(200+random.IntN(1000))*time.Millisecond) && r.report(pod, phase, state)
	}
	plot, isVictim := plot(pod.Annotations[plotAnnotation]), pod.Annotations[victimAnnotation] == fmt.Sprint(place.Rank)
	if plot == badImage && isVictim {
		step(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: "InvalidImageName", Message: "Failed to apply default image tag: invalid reference format",
		}})
		return
	}
	began := metav1.Now()
	if !step(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: began}}) {
		return
	}
	exit := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: reason, StartedAt: began, FinishedAt: metav1.Now(), ContainerID: "played://" + string(pod.UID),
		}}
	}
	switch {
	case plot == completes:
		step(corev1.PodSucceeded, exit(0, "Completed"))
	case plot == crashes && isVictim:
		step(corev1.PodFailed, exit(3, "Error"))
	}
}

// report writes a pod's status. It reports false if the pod is gone.
func (r *run) report(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) bool {
	running, ready := state.Running != nil, corev1.ConditionFalse
	if running {
		ready = corev1.ConditionTrue
	}
	condition := func(kind corev1.PodConditionType, status corev1.ConditionStatus) corev1.PodCondition {
		return corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.Now()}
	}
	container := pod.Spec.Containers[0]
	patch, err := json.Marshal(map[string]any{
		// The UID keeps the patch off a later pod with this name.
		"metadata": map[string]any{"uid": pod.UID},
		"status": corev1.PodStatus{
			Phase: phase,
			Conditions: []corev1.PodCondition{
				condition(corev1.PodScheduled, corev1.ConditionTrue), condition(corev1.PodInitialized, corev1.ConditionTrue),
				condition(corev1.ContainersReady, ready), condition(corev1.PodReady, ready),
			},
			ContainerStatuses: []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state, Ready: running, Started: &running}},
		},
	})
	if err == nil {
		_, err = r.kube.CoreV1().Pods(pod.Namespace).Patch(r.ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	if r.ctx.Err() != nil || apierrors.IsNotFound(err) || cause.Field == "metadata.uid" || !assert.NoError(r.t, err, "write the status of %s", pod.Name) {
		return false
	}
	r.kubelet.edit(pod, func(life *audit.Pod) {
		if life.ReportTime.IsZero() {
			life.ReportTime = time.Now()
		}
	})
	return true
}
