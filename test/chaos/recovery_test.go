package chaos

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/test/chaos/audit"
)

// A blow ends one run of a cluster with recovery.
type blow string

const (
	crash      blow = "crash"
	preemption blow = "preemption"
	nodeLoss   blow = "node loss"
	// In an unnoticedNodeLoss the peers crash well before the node is marked, as they do under torch.
	unnoticedNodeLoss blow = "unnoticed node loss"
)

// blows has, for each plot with recovery, what ends each run in turn. Each budget allows one restart.
var blows = map[plot][]blow{
	crashesOnce:     {crash},
	preempted:       {preemption},
	losesNode:       {nodeLoss},
	peersCrashFirst: {unnoticedNodeLoss},
	spendsBudgets:   {preemption, crash, crash},
}

var restartAfter = map[blow]audit.Restart{
	crash: {Causes: []musterv1.Cause{musterv1.Cause_CAUSE_CONTAINER_FAILED}},
	// A watcher that was down until the pod had gone cannot know who deleted it.
	preemption:        {OnLoss: true, Causes: []musterv1.Cause{musterv1.Cause_CAUSE_PREEMPTED, musterv1.Cause_CAUSE_POD_DELETED}},
	nodeLoss:          {OnLoss: true, Causes: []musterv1.Cause{musterv1.Cause_CAUSE_NODE_LOST}},
	unnoticedNodeLoss: {OnLoss: true, Causes: []musterv1.Cause{musterv1.Cause_CAUSE_NODE_LOST}},
}

const (
	nodeLostTimeout = 2 * time.Second
	// noticeDelay is longer than Muster holds back any exit.
	noticeDelay = 4 * time.Second
)

func (p plot) recovers() bool  { return len(blows[p]) > 0 }
func (p plot) losesNode() bool { return p == losesNode || p == peersCrashFirst }

// addMachines adds one that all clusters with recovery share, and one for each fault that loses a node.
func (r *run) addMachines() (err error) {
	if r.steady, err = r.addMachine("steady"); err != nil {
		return err
	}
	r.doomed = map[string]*machine{}
	for _, w := range r.plan.waves {
		for _, f := range w.faults {
			if !f.cue.plot.losesNode() {
				continue
			}
			if r.doomed[f.cue.name], err = r.addMachine(f.cue.name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) machineOf(pod *corev1.Pod) *machine {
	place, _ := podmeta.PlaceOf(pod)
	if doomed := r.doomed[pod.Labels[podmeta.LabelCluster]]; doomed != nil && place.Run == 0 && isVictim(pod) {
		return doomed
	}
	return r.steady
}

// dealBlows ends each run once it is up. Only the first blow is on cue.
func (r *run) dealBlows(s story, launch *audit.Launch, onCue func(func())) {
	for i, b := range blows[s.plot] {
		up := r.comesUp(s, launch)
		deal := func() {
			if up && assert.NoError(r.t, r.deal(b, s, launch), "%s of %s", b, launch.Key) {
				r.note("%s of %s", b, launch.Key)
			}
		}
		if i == 0 {
			onCue(deal)
		} else {
			deal()
		}
		if isFatal := launch.State == musterv1.State_STATE_FAILED && i == len(blows[s.plot])-1; !up || isFatal {
			return
		}
		launch.Restarts = append(launch.Restarts, restartAfter[b])
	}
	if r.reaches(launch, musterv1.State_STATE_UP) && s.plot.losesNode() {
		// A heartbeat has whole seconds, and must show that it came after the loss. A played node sends only this one.
		sleep(r.ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		r.doomed[s.name].silent.Store(false)
		assert.NoError(r.t, r.markReady(r.doomed[s.name], corev1.ConditionTrue))
	}
}

func (r *run) deal(b blow, s story, launch *audit.Launch) error {
	list, err := r.kube.CoreV1().Pods(launch.Key.Namespace).List(r.ctx, metav1.ListOptions{LabelSelector: podmeta.LabelClusterUID + "=" + launch.UIDs[0]})
	if err != nil {
		return err
	}
	// A launcher that was paused may have left a pod that never starts.
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return isVictim(&pod) })
	if i < 0 {
		return fmt.Errorf("it is UP without rank %d", s.victim)
	}
	switch victim := pods[i]; b {
	case crash:
		r.exit(&victim, 3)
		return nil
	case preemption:
		return r.preempt(&victim)
	case unnoticedNodeLoss:
		return r.loseNode(&victim, slices.Delete(pods, i, i+1))
	default:
		return r.loseNode(&victim, nil)
	}
}

// preempt does what the scheduler does.
func (r *run) preempt(pod *corev1.Pod) error {
	pods := r.kube.CoreV1().Pods(pod.Namespace)
	_, err := pods.Patch(r.ctx, pod.Name, types.StrategicMergePatchType, fmt.Appendf(nil, `{"status": {"conditions": [{
		"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "lastTransitionTime": %q,
		"message": "played: preempting to accommodate a higher priority pod"}]}}`, time.Now().Format(time.RFC3339)), metav1.PatchOptions{}, "status")
	// Muster may be quicker to delete it.
	return errors.Join(err, kube.UnlessGone(pods.Delete(r.ctx, pod.Name, metav1.DeleteOptions{})))
}

func (r *run) loseNode(pod *corev1.Pod, crashingPeers []corev1.Pod) error {
	m := r.machineOf(pod)
	m.silent.Store(true)
	defer r.begin(fault{action: lose, role: kubeNode, cue: story{plot: plot(pod.Annotations[plotAnnotation])}}, m.name)()
	r.kubelet.edit(pod, func(life *audit.Pod) { life.Unreachable = true })
	for _, peer := range crashingPeers {
		r.exit(&peer, 1)
	}
	if len(crashingPeers) > 0 {
		sleep(r.ctx, noticeDelay)
	}
	return r.markReady(m, corev1.ConditionUnknown)
}
