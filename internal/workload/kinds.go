package workload

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of which more is known than their owner references and conditions say.
var (
	Pod           = schema.GroupKind{Kind: "Pod"}
	Deployment    = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet    = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet     = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Job           = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob       = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	KueueWorkload = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "Workload"}

	replicationController = schema.GroupKind{Kind: "ReplicationController"}
	jobSet                = schema.GroupKind{Group: "jobset.x-k8s.io", Kind: "JobSet"}
	rayCluster            = schema.GroupKind{Group: "ray.io", Kind: "RayCluster"}
)

// Between returns the kinds that stand between an owner and its pods, if that is known.
func Between(kind schema.GroupKind) (kinds []schema.GroupKind, known bool) {
	switch kind {
	case Deployment:
		return []schema.GroupKind{ReplicaSet}, true
	case CronJob, jobSet:
		return []schema.GroupKind{Job}, true
	case Pod, ReplicaSet, StatefulSet, DaemonSet, Job, replicationController, rayCluster:
		return nil, true
	default:
		return nil, false
	}
}

func (o *owner) known() bool {
	_, known := Between(o.kind())
	return known
}

// wanted is how many running pods, or else objects between, an owner of a known kind should have now.
func (o *owner) wanted() (n int64) {
	switch o.kind() {
	case ReplicaSet, StatefulSet, replicationController:
		return o.number("spec.replicas", 1)
	case DaemonSet:
		return o.number("status.desiredNumberScheduled", 0)
	case Job:
		// Without completions, the first success ends the making of pods.
		parallelism, succeeded := o.number("spec.parallelism", 1), o.number("status.succeeded", 0)
		if completions := o.number("spec.completions", -1); completions >= 0 {
			return min(parallelism, completions-succeeded)
		} else if succeeded > 0 {
			return 0
		}
		return parallelism
	case jobSet:
		for _, jobs := range field[[]any](o.Object, "spec.replicatedJobs", nil) {
			n += field[int64](jobs, "replicas", 1)
		}
		return n
	case rayCluster:
		for _, group := range field[[]any](o.Object, "spec.workerGroupSpecs", nil) {
			replicas := max(field[int64](group, "replicas", 0), field[int64](group, "minReplicas", 0))
			if !field(group, "suspend", false) {
				n += min(replicas, field[int64](group, "maxReplicas", math.MaxInt32)) * field[int64](group, "numOfHosts", 1)
			}
		}
		return n + 1
	default:
		return 1
	}
}

// rolledOut is the test of `kubectl rollout status`, for the kinds that have one.
func (o *owner) rolledOut() bool {
	replicas, updated := o.number("spec.replicas", 1), o.number("status.updatedReplicas", 0)
	onDelete := o.word("spec.updateStrategy.type") == "OnDelete"
	switch o.kind() {
	case Deployment:
		return updated >= replicas && o.number("status.replicas", 0) <= updated && o.number("status.availableReplicas", 0) >= updated
	case StatefulSet:
		return o.number("status.readyReplicas", 0) >= replicas && (onDelete || updated >= replicas-o.number("spec.updateStrategy.rollingUpdate.partition", 0))
	case DaemonSet:
		return o.number("status.numberAvailable", 0) >= o.wanted() && (onDelete || o.number("status.updatedNumberScheduled", 0) >= o.wanted())
	default:
		return true
	}
}

// dropEarlier leaves out the revisions that a rollout replaces, and all of a CronJob's Jobs but one: the
// one that is followed, or else the last.
func (o *owner) dropEarlier(followed types.UID) {
	switch {
	case len(o.children) == 0:
	case o.kind() == Deployment && !o.observed():
		o.children = nil
	case o.kind() == Deployment:
		o.children = []*owner{slices.MaxFunc(o.children, func(a, b *owner) int { return cmp.Compare(a.revision(), b.revision()) })}
	case o.kind() == CronJob:
		i := slices.IndexFunc(o.children, func(job *owner) bool { return job.GetUID() == followed && !job.leaving() })
		if i < 0 {
			i = len(o.children) - 1
		}
		o.children = o.children[i : i+1]
	}
	o.pods = slices.DeleteFunc(o.pods, o.willReplace)
	for _, child := range o.children {
		child.dropEarlier(followed)
	}
}

func (o *owner) revision() int {
	// A ReplicaSet that lacks one is the oldest.
	revision, _ := strconv.Atoi(o.GetAnnotations()["deployment.kubernetes.io/revision"])
	return revision
}

// willReplace reports whether a rollout is going to replace a pod, whatever state it is in.
func (o *owner) willReplace(pod *corev1.Pod) bool {
	switch {
	case o.word("spec.updateStrategy.type") == "OnDelete":
		return false
	case o.kind() == DaemonSet:
		return pod.Labels["pod-template-generation"] != o.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	case o.kind() != StatefulSet:
		return false
	case !o.observed():
		return true
	case o.word("spec.podManagementPolicy") != string(appsv1.ParallelPodManagement):
		// An ordered rollout stops for an old pod that is not ready.
		return false
	default:
		index, _ := strconv.ParseInt(pod.Labels[appsv1.PodIndexLabel], 10, 64)
		held := index-o.number("spec.ordinals.start", 0) < o.number("spec.updateStrategy.rollingUpdate.partition", 0)
		return !held && pod.Labels[appsv1.StatefulSetRevisionLabel] != o.word("status.updateRevision")
	}
}
