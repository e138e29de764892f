package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/gang/spec"
)

const (
	oneGroup  = "groups: [{name: w, template: " + template + "}]"
	byHand    = "groups: [{name: w, template: {metadata: {labels: {kueue.x-k8s.io/queue-name: a}}, spec: {containers: [" + container + "]}}}]"
	onItsNode = "groups: [{name: w, template: {spec: {nodeName: gpu-1, containers: [" + container + "]}}}]"
)

// manyGroups formats each group's container with the group's number.
func manyGroups(count int, container string) string {
	var groups []string
	for i := range count {
		groups = append(groups, fmt.Sprintf("{name: g%[1]d, template: {spec: {containers: [{"+container+"}]}}}", i+1))
	}
	return "groups: [" + strings.Join(groups, ", ") + "]"
}

const ownSize = "name: main, image: a.invalid, resources: {limits: {cpu: %[1]d}}"

func TestWhatCannotBeQueuedIsRefused(t *testing.T) {
	const queue = "queue: {name: team}, "
	for fields, field := range map[string]string{
		"queue: {}, " + oneGroup:                                      "spec.queue.name",
		"queue: {name: Team}, " + oneGroup:                            "spec.queue.name",
		"queue: {name: " + strings.Repeat("a", 64) + "}, " + oneGroup: "spec.queue.name",
		"queue: {name: team, priorityClass: a_b}, " + oneGroup:        "spec.queue.priorityClass",

		queue + onItsNode:              "spec.groups[0].template.spec.nodeName",
		queue + byHand:                 `spec.groups[0].template.metadata.labels["kueue.x-k8s.io/queue-name"]`,
		queue + manyGroups(9, ownSize): "spec.groups",

		queue + manyGroups(2, ownSize) + ", fallbacks: [{name: f, patch: {spec: {nodeName: gpu-1}}}]": "spec.fallbacks[0].patch.spec.nodeName",
		queue + manyGroups(9, "name: c%[1]d, image: a.invalid, resources: {requests: {cpu: 1}, limits: {cpu: %[1]d}}") +
			", fallbacks: [{name: f, patch: {spec: {containers: [" + withoutRequests(9) + "]}}}]": "spec.fallbacks[0].patch",
	} {
		assert.Equal(t, field, onlyProblem(t, withSpec(t, "{"+fields+"}")).Field, fields)
	}

	labelled := withSpec(t, "{"+queue+oneGroup+"}")
	labelled.Labels = map[string]string{"kueue.x-k8s.io/priority-class": "high"}
	assert.Equal(t, `labels["kueue.x-k8s.io/priority-class"]`, onlyProblem(t, labelled).Field)
}

func withoutRequests(containers int) (patch string) {
	for i := range containers {
		patch += fmt.Sprintf("{name: c%d, resources: {requests: null}}, ", i+1)
	}
	return patch
}

func TestGroupsThatKueueCountsAsOneKindAreAccepted(t *testing.T) {
	for _, groups := range []string{manyGroups(8, ownSize), manyGroups(20, "name: c%[1]d, image: app%[1]d.invalid")} {
		assert.NoError(t, spec.ValidateLaunch(withSpec(t, "{queue: {name: team.a}, "+groups+"}")))
	}
}

func TestTheQueueInForce(t *testing.T) {
	for fields, want := range map[string]string{
		oneGroup:                          "shared",
		"queue: {name: own}, " + oneGroup: "own",
		byHand:                            "",
		onItsNode:                         "",
		oneGroup + ", fallbacks: [{name: f, patch: {spec: {nodeName: gpu-1}}}]": "",
	} {
		queue, err := spec.QueueFor(withSpec(t, "{"+fields+"}"), "shared")
		require.NoError(t, err)
		assert.Equal(t, want, queue.GetName(), fields)
	}

	_, err := spec.QueueFor(withSpec(t, manyGroups(9, ownSize)), "shared")
	require.ErrorContains(t, err, `spec.groups: has 9 kinds of pod, and Kueue takes at most 8 in one gang of queue "shared"`)
	queue, err := spec.QueueFor(withSpec(t, manyGroups(9, ownSize)), "")
	require.NoError(t, err)
	assert.Nil(t, queue)
}
