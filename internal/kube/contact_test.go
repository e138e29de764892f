package kube

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/tools/cache"
)

// breakingSource has no pods, and hands out watches for the test to break.
type breakingSource struct {
	open atomic.Pointer[watch.RaceFreeFakeWatcher]
}

func (*breakingSource) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}

func (s *breakingSource) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	changes := watch.NewRaceFreeFake()
	s.open.Store(changes)
	return changes, nil
}

func TestACacheIsNotCurrentWhileItsInformerBacksOff(t *testing.T) {
	featurestesting.SetFeatureDuringTest(t, features.WatchListClient, false)
	synctest.Test(t, func(t *testing.T) {
		source := &breakingSource{}
		pods, err := NewCache(func(string) *breakingSource { return source }, &corev1.Pod{}, Watch[*corev1.Pod]{Resource: "pods"})
		require.NoError(t, err)
		go func() { assert.NoError(t, pods.Run(t.Context())) }()
		time.Sleep(time.Second)

		// The informer waits twice as long after each broken watch.
		var longest time.Duration
		for range 5 {
			require.NoError(t, pods.Current())
			source.open.Swap(nil).Error(&metav1.Status{Status: metav1.StatusFailure, Message: "http2: client connection lost"})
			for broke := time.Now(); source.open.Load() == nil; synctest.Wait() {
				if longest = time.Since(broke); longest > slowCall {
					require.Error(t, pods.Current(), "after %s with no watch", longest)
				}
				time.Sleep(time.Second / 4)
			}
		}
		assert.Greater(t, longest, 5*slowCall)
	})
}

func TestACacheThatWasFrozenNeedsAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods, ticks, answers := &Cache[*corev1.Pod]{resource: "pods", parts: []*part{{informer: synced{}}}}, make(chan time.Time), make(chan error)
		go pods.woken.askAfterFreezes(t.Context(), ticks, func(context.Context) error { return <-answers })
		for range 10 {
			ticks <- <-time.After(tickEvery)
		}
		require.NoError(t, pods.Current())

		ticks <- <-time.After(2 * frozenFor)
		time.Sleep(slowCall + tickEvery)
		require.ErrorIs(t, pods.Current(), errNoAnswer)

		answers <- apierrors.NewTooManyRequests("even a refusal is an answer", 1)
		synctest.Wait()
		assert.NoError(t, pods.Current())
	})
}

type synced struct{ cache.SharedIndexInformer }

func (synced) HasSynced() bool { return true }
