package kube

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"

	"github.com/podmuster/muster/test/harness/node"
)

func TestACacheHoldsOnlyWhatItKeeps(t *testing.T) {
	for name, streaming := range map[string]bool{"a paged list": false, "a streamed list": true} {
		t.Run(name, func(t *testing.T) {
			featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streaming)
			core, namespace := node.Client(t).CoreV1(), node.Namespace(t)
			create := func(names ...string) {
				for _, name := range names {
					_, err := core.Events(namespace).Create(t.Context(), &corev1.Event{
						ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: corev1.ObjectReference{Namespace: namespace, Name: name},
					}, metav1.CreateOptions{})
					require.NoError(t, err)
				}
			}
			create("theirs-1", "ours-1")
			events, err := NewCache(core.Events, &corev1.Event{}, Watch[*corev1.Event]{
				Namespaces: []string{namespace}, Pack: true, Group: (*corev1.Event).GetName, Changed: func(_, _ *corev1.Event) {}, Removed: func(*corev1.Event, bool) {},
				Keep: func(event *corev1.Event) bool { return strings.HasPrefix(event.Name, "ours") },
			})
			require.NoError(t, err)
			stopped := make(chan error)
			go func() { stopped <- events.Run(t.Context()) }()
			t.Cleanup(func() { assert.NoError(t, <-stopped) })
			holds := func(want ...string) {
				require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, want, events.Groups()) }, time.Minute, 10*time.Millisecond)
			}

			holds("ours-1")
			create("theirs-2", "ours-2")
			require.NoError(t, core.Events(namespace).Delete(t.Context(), "ours-1", metav1.DeleteOptions{}))
			holds("ours-2")
			assert.NoError(t, events.Current())
			event, _ := events.Get(namespace, "ours-2")
			assert.Equal(t, "ours-2", event.InvolvedObject.Name, "it is unpacked whole")
		})
	}
}
