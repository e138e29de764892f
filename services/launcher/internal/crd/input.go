package crd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/text"
)

const maxMessageBytes = 2 << 10

// takeInput judges each generation of a spec once, and returns the status with the verdict.
func (v *visit) takeInput(ctx context.Context) (status, error) {
	own := launchedBy(v.resource, v.latest)
	var err error
	if own && v.live {
		err = v.relabel(ctx)
	}
	switch generation := v.resource.GetGeneration(); {
	case own && v.latest.GetResource().GetGeneration() == generation:
		return v.shown.judged(v.resource, launched, v.epoch), err
	case v.shown.ObservedGeneration >= generation, own && v.latest.GetResource().GetGeneration() > generation:
		return v.shown, err
	}
	outcome, err := v.launch(ctx)
	if err != nil {
		// Its text might differ at each try, and each difference would be a write.
		outcome = verdict{reason: waiting, message: "The launcher cannot launch it yet, and keeps trying; its log says why."}
	}
	if apierrors.IsConflict(err) {
		return v.shown, err
	}
	return v.shown.judged(v.resource, outcome, v.epoch), err
}

func (v *visit) launch(ctx context.Context) (verdict, error) {
	invalid := func(message string) verdict {
		return verdict{"SpecInvalid", text.Head(message, maxMessageBytes), musterv1.Cause_CAUSE_SPEC_INVALID}
	}
	if isMirror(v.resource) {
		return invalid("A resource with the label " + mirrorLabel + " never launches."), nil
	}
	if objection, err := v.policy.objection(v.resource); objection != "" || err != nil {
		return verdict{"AuthorUnchecked", objection, musterv1.Cause_CAUSE_FORBIDDEN}, err
	}
	request, err := launchRequest(v.resource)
	if err != nil {
		return invalid(err.Error()), nil
	}
	if obstacle, err := v.freeName(ctx); obstacle != (verdict{}) || err != nil {
		return obstacle, err
	}
	if !slices.Contains(v.resource.GetFinalizers(), finalizer) {
		if err := v.update(ctx, func(o object) { o.SetFinalizers(append(o.GetFinalizers(), finalizer)) }); err != nil {
			return verdict{}, err
		}
	}

	version := &musterv1.Resource{Uid: string(v.resource.GetUID()), Generation: v.resource.GetGeneration()}
	request.RequestId = fmt.Sprintf("resource/%s/%d", version.Uid, version.Generation)
	answer, err := v.desk.LaunchResource(ctx, request, version)
	if failure, ok := errors.AsType[*intake.Failure](err); ok && failure.Code == connect.CodeAlreadyExists || err == nil && !launchedBy(v.resource, answer) {
		return nameTaken, nil
	}
	v.readFleet()
	return launched, err
}

var nameTaken = verdict{
	"NameConflict", "Another cluster has this name. Stop it with `muster down`, then delete this resource and apply it again.",
	musterv1.Cause_CAUSE_NAME_CONFLICT,
}

// freeName returns the zero verdict if nothing is in the way.
func (v *visit) freeName(ctx context.Context) (verdict, error) {
	own := launchedBy(v.resource, v.latest)
	wait := verdict{reason: waiting, message: "The pods of the last cluster of this name are being released."}
	switch {
	case v.latest == nil, v.released:
		return verdict{}, nil
	case v.releasing:
		return wait, nil
	case !own:
		return nameTaken, nil
	case v.live:
		// The definition refuses such a change, but only once the status says that the cluster is live.
		return verdict{
			"ClusterLive", "The spec changed while the cluster was live, and that change will never be launched.",
			musterv1.Cause_CAUSE_SPEC_INVALID,
		}, nil
	default:
		return wait, v.terminate(ctx)
	}
}

func (v *visit) terminate(ctx context.Context) error {
	_, err := v.desk.Terminate(ctx, &musterv1.TerminateClusterRequest{Namespace: v.key.Namespace, Name: v.key.Name, Uid: v.latest.GetUid()})
	v.readFleet()
	return err
}

// relabel passes on changed labels and annotations. Ones that cannot be passed on are logged and skipped.
func (v *visit) relabel(ctx context.Context) error {
	labels, annotations := untracked(v.resource.GetLabels()), untracked(v.resource.GetAnnotations())
	if maps.Equal(labels, v.latest.GetLabels()) && maps.Equal(annotations, v.latest.GetAnnotations()) {
		return nil
	}
	objection, err := v.policy.objection(v.resource)
	if err != nil {
		return err
	}
	if _, err := launchRequest(v.resource); err != nil {
		objection = err.Error()
	}
	if objection != "" {
		v.Logger.Warn("labels and annotations do not reach the pods", zap.Stringer("cluster", v.key), zap.String("reason", objection))
		v.record(ctx, "meta"+v.resource.GetResourceVersion(), corev1.EventTypeWarning, "NotPropagated", objection)
		return nil
	}
	event := fold.NewEvent(v.latest, 0, v.sequence)
	event.Kind = &musterv1.Event_Relabel{Relabel: &musterv1.Relabel{Labels: labels, Annotations: annotations}}
	err = v.fleet.Commit(ctx, event)
	v.readFleet()
	return err
}

// stopIfAbandoned stops a cluster whose resource is being deleted, or is gone.
func (v *visit) stopIfAbandoned(ctx context.Context) error {
	state, own := v.latest.GetState(), launchedBy(v.resource, v.latest)
	if v.latest.GetResource() == nil || own && v.resource.GetDeletionTimestamp() == nil ||
		state == musterv1.State_STATE_TERMINATING || state == musterv1.State_STATE_TERMINATED {
		return nil
	}
	if !own {
		// The cache may only be behind.
		actual, err := kube.Call(ctx, func(ctx context.Context) (object, error) { return v.api().Get(ctx, v.key.Name, metav1.GetOptions{}) })
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if launchedBy(actual, v.latest) {
			v.resource = actual
			v.shown, err = statusIn(actual)
			return err
		}
	}
	return v.terminate(ctx)
}

// finalize lets a resource go once its pods have.
func (v *visit) finalize(ctx context.Context) error {
	if launchedBy(v.resource, v.latest) && !v.released {
		return v.show(ctx, v.shown.showing(v.latest, v.epoch))
	}
	if !slices.Contains(v.resource.GetFinalizers(), finalizer) {
		return nil
	}
	return v.update(ctx, func(o object) {
		o.SetFinalizers(slices.DeleteFunc(o.GetFinalizers(), func(name string) bool { return name == finalizer }))
	})
}
