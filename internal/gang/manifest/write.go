package manifest

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

// Of returns the MusterCluster that ReadLaunch would read as the same launch.
func Of(cluster *musterv1.Cluster, launched *musterv1.ClusterSpec) (map[string]any, error) {
	data, err := protojson.Marshal(launched)
	if err != nil {
		return nil, err
	}
	var tree map[string]any
	if err := json.Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	launched.GetTimeouts().ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		tree["timeouts"].(map[string]any)[field.JSONName()] = text.Duration(value.Message().Interface().(*durationpb.Duration).AsDuration())
		return true
	})
	metadata := map[string]any{"name": cluster.GetName(), "namespace": cluster.GetNamespace()}
	for field, entries := range map[string]map[string]string{"labels": cluster.GetLabels(), "annotations": cluster.GetAnnotations()} {
		if len(entries) > 0 {
			metadata[field] = entries
		}
	}
	return map[string]any{"apiVersion": clusterAPIVersion, "kind": clusterKind, "metadata": metadata, "spec": tree}, nil
}
