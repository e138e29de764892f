package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/kube/kubeconfig"
)

const (
	// logsRead bounds the logs behind one answer. Each cause gets one before any gets a second.
	logsRead       = 32
	logsReadAtOnce = 8

	eventsOfPods = "involvedObject.kind=Pod"
)

// livePods explains pods with the user's own credentials. Events and logs only sharpen the answer,
// so it carries on without them.
type livePods struct {
	client kubernetes.Interface
	stderr io.Writer
	// Each is empty for all.
	namespace, name, selector string
	// everyLog is for a document, which shows more than an example of each cause.
	everyLog   bool
	logWarning sync.Once
}

func (o *explainOptions) live(cmd *cobra.Command, name string) (*livePods, error) {
	_, client, err := o.kubernetes()
	if errors.Is(err, kubeconfig.ErrNotFound) {
		return nil, fmt.Errorf("%w\nexplain needs either that, for a namespace or a POD, or -f FILE", err)
	} else if err != nil {
		return nil, err
	}
	l := &livePods{client: client, stderr: cmd.ErrOrStderr(), name: name, selector: o.selector, everyLog: o.output != formatText}
	if !o.allNamespaces {
		l.namespace, err = o.resolveNamespace()
	}
	return l, err
}

func (l *livePods) explain(ctx context.Context, now time.Time) ([]finding, error) {
	pods, err := l.pods(ctx)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		l.sayNone()
		return nil, nil
	}

	about, whose := eventsOfPods, "pods'"
	if len(pods) == 1 {
		about, whose = "involvedObject.uid="+string(pods[0].UID), "pod's"
	}
	events := make(map[string][]*corev1.Event, len(pods))
	for _, pod := range pods {
		events[podKey(pod)] = nil
	}
	if err := listEach(ctx, l.client.CoreV1().Events(l.namespace).List, metav1.ListOptions{FieldSelector: about}, func(event *corev1.Event) {
		if earlier, wanted := events[eventKey(event)]; wanted {
			events[eventKey(event)] = append(earlier, event)
		}
	}); err != nil && ctx.Err() == nil {
		say(l.stderr, "warning: cannot read the %s Events, so a cause may be missed: %v", whose, err)
	}

	findings := make([]finding, len(pods))
	for i, pod := range pods {
		findings[i] = finding{pod, diagnose.Pod(pod, events[podKey(pod)], now)}
	}
	l.addLogs(ctx, findings)
	return findings, ctx.Err()
}

func podKey(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func eventKey(e *corev1.Event) string { return e.Namespace + "/" + e.InvolvedObject.Name }

func (l *livePods) pods(ctx context.Context) (pods []*corev1.Pod, err error) {
	api := l.client.CoreV1().Pods(l.namespace)
	if l.name == "" {
		err := listEach(ctx, api.List, metav1.ListOptions{LabelSelector: l.selector}, func(pod *corev1.Pod) { pods = append(pods, pod) })
		if err != nil {
			return nil, fmt.Errorf("list the pods: %w", err)
		}
		return pods, nil
	}
	pod, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) { return api.Get(ctx, l.name, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("pod %q not found in %s namespace; if Muster has released it, `muster status` still has the cause", l.name, l.namespace)
	} else if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}
	return []*corev1.Pod{pod}, nil
}

func (l *livePods) sayNone() {
	which, place := "pods", l.namespace
	if l.name != "" {
		which = "pod " + l.name
	} else if l.selector != "" {
		which = "pods that match " + l.selector
	}
	if place == "" {
		place = "any"
	}
	say(l.stderr, "No %s found in %s namespace.", which, place)
}

// addLogs changes the findings in place.
func (l *livePods) addLogs(ctx context.Context, findings []finding) {
	var examples, others []finding
	for _, group := range groupByCause(findings) {
		if examples = append(examples, group[0]); l.everyLog {
			others = append(others, group[1:]...)
		}
	}
	places := make(map[*corev1.Pod]*finding, len(findings))
	for i := range findings {
		places[findings[i].pod] = &findings[i]
	}
	var reads errgroup.Group
	reads.SetLimit(logsReadAtOnce)
	left := logsRead
	for _, f := range append(examples, others...) {
		previous, ok := diagnose.LogSource(f.pod, f.report.Diagnosis)
		if !ok || left == 0 {
			continue
		}
		left--
		reads.Go(func() error {
			output, err := kube.LogTail(ctx, l.client, f.pod, f.report.Diagnosis.GetContainer(), previous)
			if err != nil && ctx.Err() == nil {
				l.logWarning.Do(func() { say(l.stderr, "warning: cannot read the container's log in pod %s: %v", podKey(f.pod), err) })
			}
			places[f.pod].report.Diagnosis = diagnose.WithPodLog(f.pod, f.report.Diagnosis, output)
			return nil
		})
	}
	_ = reads.Wait() // None returns an error.
}

// listEach visits the objects of a list, which it fetches a page at a time.
func listEach[L runtime.Object, T kube.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions, visit func(T),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return kube.Call(ctx, func(ctx context.Context) (L, error) { return list(ctx, options) })
	})
	pages.PageBufferSize = 1
	return pages.EachListItemWithAlloc(ctx, options, func(object runtime.Object) error {
		object.(T).SetManagedFields(nil)
		visit(object.(T))
		return nil
	})
}
