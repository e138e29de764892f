package workload

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// at is a time in seconds from the first look.
func at(seconds int) metav1.Time {
	return metav1.NewTime(time.Date(2026, 1, 15, 10, 0, seconds, 0, time.UTC))
}

// object's UID is its name. Its fields are YAML.
func object(apiVersion, kind, name, owner, fields string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fields), &o.Object); err != nil {
		panic(err)
	}
	o.SetName(name)
	o.SetUID(types.UID(name))
	o.SetCreationTimestamp(at(-1000))
	o.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID(owner)}})
	return o
}

func job(fields string) *unstructured.Unstructured {
	return object("batch/v1", "Job", "root", "", fields)
}

func widget(fields string) *unstructured.Unstructured {
	return object("example.com/v1", "Widget", "root", "", fields)
}

func replicaSet(name string, revision int) *unstructured.Unstructured {
	return object("apps/v1", "ReplicaSet", name, "root", fmt.Sprintf(`metadata: {annotations: {deployment.kubernetes.io/revision: "%d"}}`, revision))
}

func pod(owner string, created int, phase corev1.PodPhase, state corev1.ContainerState) *corev1.Pod {
	name, ready := fmt.Sprint(owner, "-", created), corev1.ConditionFalse
	if state.Running != nil {
		ready = corev1.ConditionTrue
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: at(created), OwnerReferences: []metav1.OwnerReference{{UID: types.UID(owner)}}},
		Spec:       corev1.PodSpec{NodeName: "n", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "a.invalid/b"}}},
		Status: corev1.PodStatus{
			Phase:             phase,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: at(created)}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: state, Ready: state.Running != nil}},
		},
	}
}

func up(owner string, created int) *corev1.Pod {
	return pod(owner, created, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(created)}})
}

func waiting(owner string, created int, reason string) *corev1.Pod {
	return pod(owner, created, corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}})
}

func crashed(owner string, created int) *corev1.Pod {
	exit := &corev1.ContainerStateTerminated{ExitCode: 3, Reason: "Error", StartedAt: at(created), FinishedAt: at(created)}
	return pod(owner, created, corev1.PodFailed, corev1.ContainerState{Terminated: exit})
}

func restarting(owner string, created int) *corev1.Pod {
	p := crashed(owner, created)
	p.Spec.RestartPolicy, p.Status.Phase = corev1.RestartPolicyOnFailure, corev1.PodRunning
	return p
}

func warning(owner string, last int, reason, message string) *corev1.Event {
	return &corev1.Event{InvolvedObject: corev1.ObjectReference{UID: types.UID(owner)}, Type: corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: at(last)}
}

func cpuQuota(used, hard string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		Spec:   corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"cpu": resource.MustParse(hard)}},
		Status: corev1.ResourceQuotaStatus{Used: corev1.ResourceList{"cpu": resource.MustParse(used)}},
	}
}

type accounts map[string]bool

func shows(root *unstructured.Unstructured, others ...any) Snapshot {
	s := Snapshot{Root: root, Events: map[types.UID][]*corev1.Event{}}
	for _, other := range others {
		switch other := other.(type) {
		case *unstructured.Unstructured:
			s.Owners = append(s.Owners, other)
		case *corev1.Pod:
			s.Pods = append(s.Pods, other)
		case *corev1.Event:
			s.Events[other.InvolvedObject.UID] = append(s.Events[other.InvolvedObject.UID], other)
		case *corev1.ResourceQuota:
			s.Quotas = map[string]*corev1.ResourceQuota{"team": other}
		case accounts:
			s.ServiceAccounts = other
		}
	}
	return s
}
