package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestWhoRemovedThePod(t *testing.T) {
	removed := func(reason, message string) *scene {
		return placed().ready(60).condition(corev1.DisruptionTarget, corev1.ConditionTrue, reason, message).deleted(1, 30)
	}
	preemptedFor := func(prefix string) *scene {
		return removed("PreemptionByScheduler", "default-scheduler: preempting to accommodate a higher priority pod").
			podEvent("Preempted", "Preempted by pod 1b2c on node node-1", 1).
			with(func(s *scene) {
				s.lastEvent().Related = &corev1.ObjectReference{Kind: "Pod", Namespace: prefix + s.pod.Namespace, Name: "urgent"}
			})
	}
	for want, s := range map[string]*scene{
		"by the scheduler for pod urgent: default-scheduler":                 preemptedFor(""),
		"by the scheduler for a pod of another namespace: default-scheduler": preemptedFor("secret-"),
		"by the scheduler: Preempted by a pod of another namespace on node":  placed().ready(60).podEvent("Preempted", "Preempted by secret/job on node node-1", 1).deleted(1, 30),
		"through the Eviction API, as by a drain":                            removed("EvictionByEvictionAPI", "Eviction API: evicting"),
		"by the taint manager":                                  removed("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint"),
		"by the device taint manager":                           removed("DeletionByDeviceTaintManager", "Device Taint manager: deleting due to NoExecute taint"),
		"garbage collector: PodGC: node no longer exists":       removed("DeletionByPodGC", "PodGC: node no longer exists"),
		"by the kubelet: The node was low on resource: memory.": removed("TerminationByKubelet", "The node was low on resource: memory."),
		"by the kubelet, for a critical pod":                    removed("TerminationByKubelet", "Pod was preempted by Kubelet to accommodate a critical pod."),
		"to a shutdown":                                         removed("TerminationByKubelet", "Pod was terminated in response to imminent node shutdown."),
		"The pod was evicted: consolidating":                    removed("SomeAutoscaler", "consolidating"),
	} {
		message := s.report(t).Diagnosis.GetMessage()
		assert.Contains(t, message, want)
		assert.NotContains(t, message, "secret")
	}
}
