// Package watcher classifies Muster's pods, and logs each classification that differs from the
// projection. It is also the clock: it logs the deadlines that pass.
package watcher

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/eventlog"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/podmeta"
	"github.com/podmuster/muster/internal/projection"
	"github.com/podmuster/muster/services"
)

// Name is the service's name in logs, metrics and readiness.
const Name = "watcher"

// clustersAtOnce bounds the clusters that are looked at at the same time.
const clustersAtOnce = 32

// Config configures a watcher.
type Config struct {
	services.Env
	// Kubernetes needs the rights to read pods, their logs and Events.
	Kubernetes *rest.Config
}

type watcher struct {
	client kubernetes.Interface
	fleet  *projection.Projection
	logger *zap.Logger
	pods   *kube.Cache[*corev1.Pod]
	events *kube.Cache[*corev1.Event]
	agenda *agenda
	// started is when the watcher began to look.
	started time.Time
	// firstSeen holds the start of each short wait; see round.waited.
	firstSeen sync.Map
}

// Run runs a watcher until the context ends.
func Run(ctx context.Context, config Config) error {
	env := config.For(Name)
	client, err := kube.NewClient(config.Kubernetes, Name)
	if err != nil {
		return err
	}
	log, err := eventlog.New(env.NATS)
	if err != nil {
		return err
	}
	w := &watcher{client: client, logger: env.Logger, agenda: newAgenda()}
	defer w.agenda.close()
	w.fleet = projection.New(log, env.Logger, w.projectionChanged)
	if err := w.watch(); err != nil {
		return err
	}
	env.Monitor.SetReadiness(Name, func() error { return errors.Join(w.fleet.Ready(), w.sighted()) })

	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{w.fleet.Run, w.pods.Run, w.events.Run, w.agenda.runTimers} {
		group.Go(func() error { return run(ctx) })
	}
	group.Go(func() error {
		if w.fleet.AwaitReady(ctx) && w.pods.AwaitSync(ctx) && w.events.AwaitSync(ctx) {
			w.started = time.Now()
			w.agenda.queue.Run(ctx, clustersAtOnce, env.Logger, w.review)
		}
		return nil
	})
	return group.Wait()
}

// sighted says why the watcher cannot see the pods, or returns nil.
func (w *watcher) sighted() error { return errors.Join(w.pods.Current(), w.events.Current()) }

func (w *watcher) projectionChanged(change cluster.Change) {
	for _, rank := range change.Ranks {
		w.agenda.add(place{change.Record.UID(), rank}, nil)
	}
}

func (w *watcher) watch() (err error) {
	if w.pods, err = kube.NewCache(w.client.CoreV1().Pods(""), &corev1.Pod{}, kube.Watch[*corev1.Pod]{
		Resource: "pods", LabelSelector: podmeta.LabelClusterUID, Trim: trimPod,
		Group:   func(pod *corev1.Pod) string { return podmeta.ClusterUID(pod) },
		Changed: func(_, pod *corev1.Pod) { w.podChanged(pod, nil) },
		Removed: func(pod *corev1.Pod, exact bool) {
			// Only this is proof. A pod can also leave the watch by losing its label.
			if exact && pod.DeletionTimestamp != nil {
				w.podChanged(pod, pod)
			} else {
				w.podChanged(pod, nil)
			}
		},
	}); err != nil {
		return err
	}
	// Events carry no labels, so these are the Events of all pods.
	w.events, err = kube.NewCache(w.client.CoreV1().Events(""), &corev1.Event{}, kube.Watch[*corev1.Event]{
		Resource: "events", FieldSelector: "involvedObject.kind=Pod", Trim: trimEvent,
		Group: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) },
		Changed: func(_, event *corev1.Event) {
			if pod, ok := w.pods.Get(event.InvolvedObject.Namespace, event.InvolvedObject.Name); ok {
				w.podChanged(pod, nil)
			}
		},
		Removed: func(*corev1.Event, bool) {},
	})
	return err
}

func (w *watcher) podChanged(pod, deleted *corev1.Pod) {
	uid := podmeta.ClusterUID(pod)
	if at, ok := podmeta.PlaceOf(pod); ok {
		w.agenda.add(place{uid, at.Rank}, deleted)
		return
	}
	// Someone removed the annotation, so any rank may be the pod's.
	var size int32
	w.fleet.View(func(fleet *cluster.Fleet) {
		if record := fleet.ByUID(uid); record != nil {
			size = record.Status().GetDesired()
		}
	})
	for rank := range size {
		w.agenda.add(place{uid, rank}, nil)
	}
}

// trimPod drops the bulky parts, which are also those that may hold secrets.
func trimPod(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			container := &containers[i]
			container.Env, container.Args = nil, nil
			if len(container.Command) > 1 {
				container.Command = []string{container.Command[0]}
			}
		}
	}
}

func trimEvent(event *corev1.Event) {
	event.ObjectMeta = metav1.ObjectMeta{
		Namespace: event.Namespace, Name: event.Name, UID: event.UID,
		ResourceVersion: event.ResourceVersion, CreationTimestamp: event.CreationTimestamp,
	}
}
