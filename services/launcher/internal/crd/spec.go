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

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/text"
)

const maxMessageBytes = 2 << 10

// reconcileSpec judges each generation of a spec once, and returns the status with the verdict.
func (r *reconciler) reconcileSpec(ctx context.Context) (status, error) {
	own := launchedBy(r.resource, r.latest)
	var err error
	if own && r.live {
		err = r.relabel(ctx)
	}
	switch generation := r.resource.GetGeneration(); {
	case own && r.latest.GetResource().GetGeneration() == generation:
		return r.shown.withVerdict(r.resource, launched, r.epoch), err
	case r.shown.ObservedGeneration >= generation, own && r.latest.GetResource().GetGeneration() > generation:
		return r.shown, err
	}
	outcome, err := r.launch(ctx)
	if err != nil {
		// Its text might differ at each try, and each difference would be a write.
		outcome = verdict{reason: waiting, message: "The launcher cannot launch it yet, and keeps trying; its log says why."}
	}
	if apierrors.IsConflict(err) {
		return r.shown, err
	}
	return r.shown.withVerdict(r.resource, outcome, r.epoch), err
}

func (r *reconciler) launch(ctx context.Context) (verdict, error) {
	invalid := func(message string) verdict {
		return verdict{"SpecInvalid", text.Head(message, maxMessageBytes), musterv1.Cause_CAUSE_SPEC_INVALID}
	}
	if isMirror(r.resource) {
		return invalid("A resource with the label " + mirrorLabel + " never launches."), nil
	}
	if objection, err := r.policy.objection(r.resource); objection != "" || err != nil {
		return verdict{"AuthorUnchecked", objection, musterv1.Cause_CAUSE_FORBIDDEN}, err
	}
	request, err := launchRequest(r.resource)
	if err != nil {
		return invalid(err.Error()), nil
	}
	if obstacle, stop := r.nameObstacle(); stop {
		return obstacle, r.terminate(ctx)
	} else if obstacle != (verdict{}) {
		return obstacle, nil
	}
	if err := r.claim(ctx); err != nil {
		return verdict{}, err
	}
	if !slices.Contains(r.resource.GetFinalizers(), finalizer) {
		if err := r.update(ctx, func(o object) { o.SetFinalizers(append(o.GetFinalizers(), finalizer)) }); err != nil {
			return verdict{}, err
		}
	}

	version := &musterv1.Resource{Uid: string(r.resource.GetUID()), Generation: r.resource.GetGeneration()}
	request.RequestId = fmt.Sprintf("resource/%s/%d", version.Uid, version.Generation)
	answer, err := r.requests.LaunchResource(ctx, request, version)
	if failure, ok := errors.AsType[*intake.Failure](err); ok && failure.Code == connect.CodeAlreadyExists || err == nil && !launchedBy(r.resource, answer) {
		return nameTaken, nil
	}
	r.readFleet()
	return launched, err
}

var nameTaken = verdict{
	"NameConflict", "Another cluster has this name. Stop it with `muster down`, then delete this resource and apply it again.",
	musterv1.Cause_CAUSE_NAME_CONFLICT,
}

// nameObstacle is zero if the name is free. It also says whether the name's last cluster is to be stopped.
func (r *reconciler) nameObstacle() (_ verdict, stop bool) {
	wait := verdict{reason: waiting, message: "The pods of the last cluster of this name are being released."}
	switch {
	case r.latest == nil, r.released:
		return verdict{}, false
	case r.releasing:
		return wait, false
	case !r.holdsLatest():
		return nameTaken, false
	case r.live:
		// The definition refuses such a change, but only once the status says that the cluster is live.
		return verdict{
			"ClusterLive", "The spec changed while the cluster was live, and that change will never be launched.",
			musterv1.Cause_CAUSE_SPEC_INVALID,
		}, false
	default:
		return wait, true
	}
}

func (r *reconciler) terminate(ctx context.Context) error {
	_, err := r.requests.Terminate(ctx, &musterv1.TerminateClusterRequest{Namespace: r.key.Namespace, Name: r.key.Name, Uid: r.latest.GetUid()})
	r.readFleet()
	return err
}

// relabel passes on changed labels and annotations. Ones that cannot be passed on are logged and skipped.
func (r *reconciler) relabel(ctx context.Context) error {
	labels, annotations := untracked(r.resource.GetLabels()), untracked(r.resource.GetAnnotations())
	if maps.Equal(labels, r.latest.GetLabels()) && maps.Equal(annotations, r.latest.GetAnnotations()) {
		return nil
	}
	objection, err := r.policy.objection(r.resource)
	if err != nil {
		return err
	}
	if _, err := launchRequest(r.resource); err != nil {
		objection = err.Error()
	}
	if objection != "" {
		r.Logger.Warn("labels and annotations do not reach the pods", zap.Stringer("cluster", r.key), zap.String("reason", objection))
		r.recordEvent(ctx, event{"meta" + r.resource.GetResourceVersion(), corev1.EventTypeWarning, "NotPropagated", objection})
		return nil
	}
	relabel := fold.NewEvent(r.latest, 0, r.sequence)
	relabel.Kind = &musterv1.Event_Relabel{Relabel: &musterv1.Relabel{Labels: labels, Annotations: annotations}}
	err = r.fleet.Commit(ctx, relabel)
	r.readFleet()
	return err
}
