package survey

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/podmuster/muster/internal/kube"
)

// kind is one that the API server serves, in its preferred version.
type kind metav1.APIResource

func (k kind) groupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

func (k kind) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Name}
}

func (k kind) String() string { return k.resource().GroupResource().String() }

// catalog has the kinds in the server's order, in which the built-in ones come first.
type catalog []kind

func readCatalog(ctx context.Context, client *kube.Client) (kinds catalog, _ error) {
	lists, err := kube.Call(ctx, func(ctx context.Context) ([]*metav1.APIResourceList, error) {
		return discovery.ServerPreferredResourcesWithContext(ctx, discovery.ToDiscoveryInterfaceWithContext(client.Discovery()))
	})
	// One broken extension, such as a metrics server, must not hide the other groups.
	if err != nil && len(lists) == 0 {
		return nil, fmt.Errorf("list the cluster's kinds: %w", err)
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if err == nil && slices.Contains(resource.Verbs, "list") {
				resource.Group, resource.Version = version.Group, version.Version
				kinds = append(kinds, kind(resource))
			}
		}
	}
	return kinds, nil
}

// named finds a kind as kubectl does: job, jobs, Job, deploy, job.batch or jobs.v1.batch. A short name gives way to a full one.
func (c catalog) named(written string) (kind, bool) {
	name, group, qualified := strings.Cut(strings.ToLower(written), ".")
	inGroup := func(k kind) bool {
		return !qualified || slices.ContainsFunc([]string{k.Group, k.Version + "." + k.Group}, func(full string) bool {
			return full == group || strings.HasPrefix(full, group+".")
		})
	}
	if k, found := c.find(func(k kind) bool {
		return inGroup(k) && (name == k.Name || name == k.SingularName || name == strings.ToLower(k.Kind))
	}); found {
		return k, true
	}
	return c.find(func(k kind) bool { return inGroup(k) && slices.Contains(k.ShortNames, name) })
}

func (c catalog) of(wanted schema.GroupKind) (kind, bool) {
	return c.find(func(k kind) bool { return k.groupKind() == wanted })
}

func (c catalog) find(matches func(kind) bool) (kind, bool) {
	if i := slices.IndexFunc(c, matches); i >= 0 {
		return c[i], true
	}
	return kind{}, false
}
