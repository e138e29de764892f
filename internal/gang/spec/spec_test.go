package spec_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

func TestWithDefaults(t *testing.T) {
	for written, want := range map[string]corev1.RestartPolicy{
		"":                        corev1.RestartPolicyNever,
		"restartPolicy: '', ":     corev1.RestartPolicyNever,
		"restartPolicy: null, ":   corev1.RestartPolicyNever,
		"restartPolicy: Always, ": corev1.RestartPolicyAlways,
	} {
		original := withTemplate(t, "{spec: {"+written+"containers: ["+container+"]}}").GetSpec()
		before := proto.CloneOf(original)
		got := spec.WithDefaults(original)

		pod, err := spec.DecodeTemplate(got.GetGroups()[0].GetTemplate().AsMap())
		require.NoError(t, err)
		assert.Equal(t, want, pod.Spec.RestartPolicy)
		assert.EqualValues(t, 1, got.GetGroups()[0].GetReplicas())
		assert.Nil(t, got.GetTimeouts())
		assert.True(t, proto.Equal(before, original), "the original changed")
	}
}

func TestDigestIsPinned(t *testing.T) {
	s := withSpec(t, `
keepOnFailure: true
timeouts: {pull: 90.5s}
groups:
- name: w
  run: "a && b <\u00e9\b\u2028\n"
  template: {spec: {containers: [{name: main, image: a.invalid, resources: {limits: {cpu: 0.5, memory: 4000000000}}}]}}`).GetSpec()

	const canonical = `{"groups":[{"name":"w","replicas":1,"run":"a && b <é\b\u2028\n","template":{"spec":{"containers":` +
		`[{"image":"a.invalid","name":"main","resources":{"limits":{"cpu":0.5,"memory":4000000000}}}],"restartPolicy":"Never"}}}],` +
		`"keepOnFailure":true,"timeouts":{"pull":"90.500s"}}`
	assert.Equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical))), spec.Digest(s))
}

func TestDigestIgnoresOnlyDefaults(t *testing.T) {
	digest := func(specYAML string) string { return spec.Digest(withSpec(t, specYAML).GetSpec()) }
	plain := digest("groups: [{name: w, template: " + template + "}]")

	assert.Equal(t, plain, digest("{proxy: {}, timeouts: {}, groups: [{name: w, replicas: 1, "+
		"template: {spec: {restartPolicy: Never, containers: ["+container+"]}}}]}"))
	assert.NotEqual(t, plain, digest("groups: [{name: w, replicas: 2, template: "+template+"}]"))
	assert.NotEqual(t, plain, digest("{timeouts: {pull: 0s}, groups: [{name: w, template: "+template+"}]}"))
}

func TestTimeouts(t *testing.T) {
	own := &musterv1.Timeouts{Blocked: durationpb.New(time.Second), Pull: durationpb.New(0)}
	got := spec.Timeouts(own, spec.DefaultTimeouts())
	assert.Equal(t,
		[]time.Duration{time.Second, 5 * time.Minute, 10 * time.Minute, 0, 30 * time.Minute, 30 * time.Minute},
		[]time.Duration{
			got.GetBlocked().AsDuration(), got.GetTransient().AsDuration(), got.GetSchedule().AsDuration(),
			got.GetPull().AsDuration(), got.GetInit().AsDuration(), got.GetSetup().AsDuration(),
		})
	assert.NotSame(t, own.GetBlocked(), got.GetBlocked())
	assert.True(t, proto.Equal(spec.DefaultTimeouts(), spec.Timeouts(nil, spec.DefaultTimeouts())))
	assert.True(t, proto.Equal(own, spec.Timeouts(own, nil)))
}
