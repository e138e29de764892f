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
		position, stopping := 0, map[types.UID]bool{}
		for change := range changes.ResultChan() {
			pod, ok := change.Object.(*corev1.Pod)
			if !ok {
				assert.Error(r.t, r.ctx.Err(), "the watch of pods broke: %v", change.Object)
				return
			}
			position++
			if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 && pod.Spec.SchedulerName == playedScheduler && !stopping[pod.UID] {
				stopping[pod.UID] = true
				r.background.Go(func() { r.stopPod(pod) })
			}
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

func isVictim(pod *corev1.Pod) bool {
	place, _ := podmeta.PlaceOf(pod)
	return pod.Annotations[victimAnnotation] == fmt.Sprint(place.Rank)
}

// pace returns a function that takes as long as a pod's next step, and reports false if the run ends first.
func (r *run) pace(pod *corev1.Pod) func() bool {
	hash := fnv.New64()
	hash.Write([]byte(pod.Name))
	random := rand.New(rand.NewPCG(r.plan.seed, hash.Sum64()))
	return func() bool { return sleep(r.ctx, time.Duration(200+random.IntN(1000))*time.Millisecond) }
}

func (r *run) runPod(pod *corev1.Pod) {
	plot, pause := plot(pod.Annotations[plotAnnotation]), r.pace(pod)
	if plot.recovers() && !r.bind(pod) {
		return
	}
	step := func(phase corev1.PodPhase, state corev1.ContainerState) bool {
		return pause() && r.report(pod, phase, state)
	}
	if plot == badImage && isVictim(pod) {
		step(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: "InvalidImageName", Message: "Failed to apply default image tag: invalid reference format",
		}})
		return
	}
	if !step(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}) {
		return
	}
	switch {
	case plot == completes && pause():
		r.exit(pod, 0)
	case plot == crashes && isVictim(pod) && pause():
		r.exit(pod, 3)
	}
}

// bind puts a pod on its machine. Without one, it would be gone as soon as it is deleted.
func (r *run) bind(pod *corev1.Pod) bool {
	return r.wrote(pod, r.kube.CoreV1().Pods(pod.Namespace).Bind(r.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: r.machineOf(pod).name},
	}, metav1.CreateOptions{}))
}

// stopPod takes its time to end a pod that was deleted, unless its machine is silent.
func (r *run) stopPod(pod *corev1.Pod) {
	const terminated = 143
	if r.machineOf(pod).silent.Load() || !r.pace(pod)() {
		return
	}
	r.exit(pod, terminated)
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = new(int64)
	r.wrote(pod, r.kube.CoreV1().Pods(pod.Namespace).Delete(r.ctx, pod.Name, *options))
}

// exit ends a pod's container, unless it has ended.
func (r *run) exit(pod *corev1.Pod, code int32) {
	ended := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", FinishedAt: metav1.Now(), ContainerID: "played://" + string(pod.UID)}
	phase, running := corev1.PodFailed, false
	if code == 0 {
		phase, ended.Reason = corev1.PodSucceeded, "Completed"
	}
	r.kubelet.edit(pod, func(life *audit.Pod) {
		if running = life.StopTime.IsZero(); running {
			life.StopTime, ended.StartedAt = time.Now(), metav1.NewTime(life.StartTime)
		}
	})
	if running {
		r.report(pod, phase, corev1.ContainerState{Terminated: ended})
	}
}

// wrote reports whether a call succeeded. It may fail only because the pod is gone or the run is over.
func (r *run) wrote(pod *corev1.Pod, err error) bool {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	gone := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || cause.Field == "metadata.uid"
	return r.ctx.Err() == nil && !gone && assert.NoError(r.t, err, "write to %s", pod.Name)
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
		_, err = r.kube.CoreV1().Pods(pod.Namespace).Patch(r.ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if !r.wrote(pod, err) {
		return false
	}
	r.kubelet.edit(pod, func(life *audit.Pod) {
		if life.ReportTime.IsZero() {
			life.ReportTime = time.Now()
		}
	})
	return true
}
