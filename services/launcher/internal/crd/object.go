// Package crd keeps MusterCluster resources and the projection in step. It launches those that
// have a spec, and copies every cluster's status to one. It runs in the launcher.
package crd

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

const (
	// mirrorLabel marks a resource that only shows a cluster.
	mirrorLabel = podmeta.Prefix + "mirror"
	// epochAnnotation says whose a mirror is until it has a status, which cannot be part of its creation.
	epochAnnotation = podmeta.Prefix + "epoch"
	// finalizer keeps a resource until its pods are gone.
	finalizer = podmeta.Prefix + "release"
)

var musterClusters = schema.FromAPIVersionAndKind(podmeta.ResourceAPIVersion, podmeta.ResourceKind).GroupVersion().WithResource("musterclusters")

type object = *unstructured.Unstructured

func isMirror(o object) bool { return o.GetLabels()[mirrorLabel] != "" }

func hasSpec(o object) bool { return o.Object["spec"] != nil }

// launchedBy reports whether a cluster, which may be nil, is the resource's own.
func launchedBy(o object, cluster *musterv1.Cluster) bool {
	return o != nil && cluster.GetResource().GetUid() == string(o.GetUID())
}

// inherits reports whether a resource stands for a cluster, which may be nil, that took the name of its own
// through the API, as `muster launch --replace` does.
func inherits(o object, shown status, cluster *musterv1.Cluster) bool {
	launchedByAPI := cluster != nil && cluster.GetResource() == nil
	if !launchedByAPI || !hasSpec(o) {
		return false
	}
	if shown.ClusterUID == cluster.GetUid() {
		return true
	}
	if !meta.IsStatusConditionTrue(shown.Conditions, accepted) {
		return false
	}
	// A deletion must not stop a cluster that was launched after it.
	deleted := o.GetDeletionTimestamp()
	return deleted == nil || cluster.GetCreateTime().AsTime().Before(deleted.Time)
}

// launchRequest reads a resource as `muster launch -f` reads a file.
func launchRequest(o object) (*musterv1.LaunchClusterRequest, error) {
	data, err := json.Marshal(map[string]any{
		"apiVersion": podmeta.ResourceAPIVersion, "kind": podmeta.ResourceKind, "spec": o.Object["spec"],
		"metadata": metav1.ObjectMeta{Name: o.GetName(), Labels: untracked(o.GetLabels()), Annotations: untracked(o.GetAnnotations())},
	})
	if err != nil {
		return nil, err
	}
	return manifest.ReadLaunch(bytes.NewReader(data), o.GetNamespace())
}

// untracked leaves out the marks by which kubectl, Argo CD and Helm track objects. On a copy they would
// make the tool claim it, or prune it.
func untracked(marks map[string]string) map[string]string {
	marks = maps.Clone(marks)
	maps.DeleteFunc(marks, func(key, _ string) bool {
		switch domain, _, _ := strings.Cut(key, "/"); domain {
		case "applyset.kubernetes.io", "argocd.argoproj.io", "meta.helm.sh":
			return true
		default:
			return key == "kubectl.kubernetes.io/last-applied-configuration" || key == "app.kubernetes.io/instance"
		}
	})
	return marks
}

func mirrorLabels(cluster *musterv1.Cluster) map[string]string {
	labels := map[string]string{mirrorLabel: "true"}
	maps.Copy(labels, untracked(cluster.GetLabels()))
	return labels
}

func newMirror(cluster *musterv1.Cluster, epoch string) object {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(podmeta.ResourceAPIVersion)
	o.SetKind(podmeta.ResourceKind)
	o.SetNamespace(cluster.GetNamespace())
	o.SetName(cluster.GetName())
	o.SetLabels(mirrorLabels(cluster))
	o.SetAnnotations(map[string]string{epochAnnotation: epoch})
	return o
}
