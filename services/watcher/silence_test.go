package watcher

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatCountsAsOutput(t *testing.T) {
	var sources []source
	lines := map[string]string{}
	for i := range 100 {
		sources, lines[fmt.Sprint(i)] = append(sources, source{&corev1.Pod{}, fmt.Sprint(i)}), "started"
	}
	o := &output{marks: map[string]uint64{}}
	var reads atomic.Int32
	var failure error
	heard := func() bool {
		o.quietSince = time.Time{}
		reads.Store(0)
		o.poll(sources, func(s source) (string, error) {
			reads.Add(1)
			return lines[s.container], failure
		})
		return !o.quietSince.IsZero()
	}
	assert.True(t, heard(), "nothing is known yet")
	assert.False(t, heard())

	for step := range 3 {
		lines["70"] = fmt.Sprint("step ", step)
		assert.True(t, heard())
	}
	assert.EqualValues(t, 1, reads.Load(), "a gang that prints costs one read")
	heard()
	assert.False(t, heard())
	assert.Equal(t, sources[70].key(), o.talker)

	lines["3"] = ""
	assert.True(t, heard(), "a log that was rotated")
	heard()
	failure = errors.New("no route to the kubelet")
	assert.True(t, heard(), "a log that cannot be read")
}

func TestANodesClockRunsOnlyWhileAnotherIsReachable(t *testing.T) {
	silent := time.Unix(1000, 0)
	since := func(seconds ...int64) (reachable []*corev1.Node) {
		for _, each := range seconds {
			ready := corev1.NodeCondition{Type: corev1.NodeReady, LastTransitionTime: metav1.Unix(each, 0)}
			reachable = append(reachable, &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}})
		}
		return reachable
	}
	assert.Zero(t, clockStart(silent, nil))
	assert.Equal(t, silent, clockStart(silent, since(2000, 5)))
	assert.Equal(t, time.Unix(1500, 0), clockStart(silent, since(2000, 1500)), "the outage of them all ended then")
}
