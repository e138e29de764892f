package crd

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/kube"
)

// owner says whose a resource is. Several Musters may see one Kubernetes, and only the owner writes to it.
//
// A Muster is its log, so the owner is named by the epoch in the status, which users cannot write. The first
// to write a status owns the resource, since the API server refuses any later write that was based on the same version.
type owner int

const (
	nobody owner = iota
	thisMuster
	// anotherMuster may also be an earlier install whose log is lost. Nothing tells the two apart.
	anotherMuster
)

// ownerOf takes the epoch of this Muster's log, whether the log has the cluster that the resource shows, and
// the log's last cluster of the name.
func ownerOf(o object, shown status, epoch string, knowsShown bool, latest *musterv1.Cluster) owner {
	// A restored log has a new epoch, and knows its resources by their clusters.
	if knowsShown {
		return thisMuster
	}
	if shown.ClusterUID == "" && launchedBy(o, latest) {
		return thisMuster
	}
	named := shown.Epoch
	if named == "" && isMirror(o) && !hasSpec(o) {
		named = o.GetAnnotations()[epochAnnotation]
	}
	switch named {
	case "":
		return nobody
	case epoch:
		return thisMuster
	default:
		return anotherMuster
	}
}

// mayWrite reports whether the resource is this Muster's, or free for it to take.
func (r *reconciler) mayWrite(ctx context.Context) (bool, error) {
	if r.owner == nobody {
		return r.takesResources(ctx)
	}
	return r.owner == thisMuster, nil
}

// claim makes a resource this Muster's before anything is launched for it. It fails with a conflict if another was first.
func (r *reconciler) claim(ctx context.Context) error {
	if r.owner == thisMuster {
		return nil
	}
	taken := verdict{reason: waiting, message: "Muster has taken the resource, and is launching it."}
	claimed := r.shown.withVerdict(r.resource, taken, r.epoch).withHealth(false)
	if err := r.writeStatus(ctx, claimed); err != nil {
		return err
	}
	r.shown = claimed
	r.owner = thisMuster
	return nil
}

// signsOfInstall are objects that the chart makes under fixed names, in no namespace. They outlast an outage
// of the installed Muster. The policy alone would not do: its absence is just when authors go unchecked.
var signsOfInstall = []struct {
	resource schema.GroupVersionResource
	name     string
}{
	{admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"), "muster-authors"},
	{rbacv1.SchemeGroupVersion.WithResource("clusterroles"), "muster-launcher-definitions"},
}

// takesResources reports whether this Muster takes resources that have no owner. One that checks their authors
// does. Any other leaves them to the installed Muster, unless it can see that there is none.
func (c *Controller) takesResources(ctx context.Context) (bool, error) {
	if c.Policy != "" {
		return true, nil
	}
	for _, sign := range signsOfInstall {
		_, err := kube.Call(ctx, func(ctx context.Context) (object, error) {
			return c.Client.Dynamic.Resource(sign.resource).Get(ctx, sign.name, metav1.GetOptions{})
		})
		switch {
		case apierrors.IsNotFound(err):
			continue
		case apierrors.IsForbidden(err):
			c.explainLeaving("it cannot tell whether a Muster is installed: " + err.Error())
			return false, nil
		case err != nil:
			return false, fmt.Errorf("look for an installed Muster: %w", err)
		default:
			c.explainLeaving(fmt.Sprintf("a Muster is installed, since %s/%s exists", sign.resource.Resource, sign.name))
			return false, nil
		}
	}
	return true, nil
}

func (c *Controller) explainLeaving(reason string) {
	c.explainOnce.Do(func() {
		c.Logger.Warn("this launcher takes no new MusterCluster resources", zap.String("reason", reason))
	})
}
