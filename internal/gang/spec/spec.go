// Package spec validates launch requests, fills in their defaults and tells equal specs from
// different ones. It is pure, so that a client and the launcher give the same verdict.
package spec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// WithDefaults returns a copy of a valid spec, with replicas and restartPolicy filled in.
// It leaves the timeouts alone, because their defaults are the operator's.
func WithDefaults(s *musterv1.ClusterSpec) *musterv1.ClusterSpec {
	s = proto.CloneOf(s)
	for _, g := range s.GetGroups() {
		if g.Replicas == nil {
			g.Replicas = proto.Int32(1)
		}
		pod := g.GetTemplate().GetFields()["spec"].GetStructValue().GetFields()
		if pod != nil && pod["restartPolicy"].GetStringValue() == "" {
			pod["restartPolicy"] = structpb.NewStringValue(string(corev1.RestartPolicyNever))
		}
	}
	return s
}

// Digest identifies a valid spec: two specs that differ only in spelled-out defaults share one.
// Digests are stored in the log, so the result for a given spec must never change.
func Digest(s *musterv1.ClusterSpec) string {
	s = WithDefaults(s)
	if s.GetProxy() != nil && proto.Size(s.GetProxy()) == 0 {
		s.Proxy = nil
	}
	if s.GetTimeouts() != nil && proto.Size(s.GetTimeouts()) == 0 {
		s.Timeouts = nil
	}
	if s.GetRecovery() != nil && proto.Size(s.GetRecovery()) == 0 {
		s.Recovery = nil
	}
	canonical, _ := canonicalJSON(s) // ValidateLaunch refuses a spec that has no JSON form.
	sum := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// canonicalJSON is compact, with sorted keys. The bytes of protojson vary between builds on purpose.
func canonicalJSON(s *musterv1.ClusterSpec) ([]byte, error) {
	unstable, err := protojson.Marshal(s)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := json.Unmarshal(unstable, &tree); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(tree)
	return bytes.TrimSpace(out.Bytes()), err
}

// DecodeTemplate gives a valid template its type.
func DecodeTemplate(tree map[string]any) (*corev1.PodTemplateSpec, error) {
	data, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	template := new(corev1.PodTemplateSpec)
	return template, json.Unmarshal(data, template)
}
