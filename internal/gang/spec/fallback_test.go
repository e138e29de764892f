package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

func withFallbacks(t *testing.T, fallbacks string) *request {
	t.Helper()
	return withSpec(t, `
groups:
  - {name: head, template: {spec: {nodeSelector: {pool: a}, containers: [{name: boss, image: a.invalid}]}}}
  - {name: w, template: {spec: {containers: [{name: main, image: a.invalid, env: [{name: A, value: secret}]}]}}}
fallbacks: [`+fallbacks+"]")
}

func TestEachPatchAppliesToTheTemplatesAsWritten(t *testing.T) {
	req := withFallbacks(t, `
  {name: mirror, patch: {spec: {containers: [{name: main, image: b.invalid, env: [{name: A, $patch: delete}]}]}}},
  {name: any, patch: {spec: {nodeSelector: null, containers: [{name: helper, image: c.invalid}]}}}`)
	require.NoError(t, spec.ValidateLaunch(req))
	assert.Equal(t, []string{"primary", "mirror", "any"}, spec.OptionNames(req.GetSpec()))
	for option, want := range map[int]string{
		1: `[{spec: {nodeSelector: {pool: a}, containers: [{name: boss, image: a.invalid}]}}, {spec: {containers: [{name: main, image: b.invalid, env: []}]}}]`,
		2: `[{spec: {containers: [{name: boss, image: a.invalid}, {name: helper, image: c.invalid}]}},
		     {spec: {containers: [{name: main, image: a.invalid, env: [{name: A, value: secret}]}, {name: helper, image: c.invalid}]}}]`,
	} {
		templates, err := spec.Templates(req.GetSpec(), option)
		require.NoError(t, err)
		got, err := json.Marshal(templates)
		require.NoError(t, err)
		assert.YAMLEq(t, want, string(got))
	}
}

func TestABadFallbackIsRefusedAtLaunch(t *testing.T) {
	for fallbacks, want := range map[string]string{
		"{name: a}":                  "spec.fallbacks[0].patch: required",
		"{patch: {}}":                "spec.fallbacks[0].name: required",
		"{name: primary, patch: {}}": "the attempt with no patch",
		"{name: a, patch: {}}, {name: a, patch: {}}":                                       "used twice",
		strings.Repeat("{name: a, patch: {}},", 17):                                        "the limit is 16",
		"{name: a, patch: {nodeSelector: {a: b}}}":                                         `did you mean to put it under "spec"`,
		"{name: a, patch: {spec: {restartPolicy: Always}}}":                                "restartPolicy: must stay as it is",
		"{name: a, patch: {spec: {containers: [{name: mian, workingDir: /a}]}}}":           `in group "head", once patched: template.spec.containers[1].image: required`,
		"{name: a, patch: {spec: {containers: [{image: b.invalid}]}}}":                     "lacks the key that it is merged by",
		"{name: a, patch: {spec: {containers: [{name: main, $patch: delete}]}}}":           "a pod has at least one container",
		"{name: a, patch: {spec: {$patch: sideways}}}":                                     "cannot be applied",
		"{name: a, patch: {spec: {$setElementOrder/containers: [3]}}}":                     "cannot be applied",
		"{name: a, patch: {metadata: {labels: {podmuster.io/group: b}}}}":                  "Muster's own",
		"{name: a, patch: {spec: {volumes: [" + strings.Repeat("{name: v},", 501) + "]}}}": "the limit is 500",
	} {
		err := spec.ValidateLaunch(withFallbacks(t, fallbacks))
		if assert.ErrorContains(t, err, want, "%.80s", fallbacks) {
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestProfilesSumTheGangAndIgnoreWhatIsNotItsShape(t *testing.T) {
	profiles := func(replicas, container string) []*musterv1.Profile {
		all, err := spec.Profiles(spec.WithDefaults(withSpec(t, `
groups:
  - {name: head, template: {spec: {containers: [{name: boss, image: a.invalid, resources: {requests: {cpu: 500m}}}]}}}
  - {name: w, replicas: `+replicas+`, template: {spec: {containers: [{name: main, resources: {limits: {cpu: 2, nvidia.com/gpu: 4}}, `+container+`}]}}}
fallbacks: [{name: less, patch: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}}}]`).GetSpec()))
		require.NoError(t, err)
		return all
	}
	first := profiles("3", "image: a.invalid")
	assert.Equal(t, map[string]string{"cpu": "6500m", "nvidia.com/gpu": "12"}, first[0].GetResources())
	assert.Equal(t, "3", first[1].GetResources()["nvidia.com/gpu"])
	assert.Equal(t, first[0].GetKey(), profiles("3", "image: a.invalid, args: [--seed=2]")[0].GetKey())
	for _, other := range []*musterv1.Profile{first[1], profiles("4", "image: a.invalid")[0], profiles("3", "image: b.invalid")[0]} {
		assert.NotEqual(t, first[0].GetKey(), other.GetKey())
	}
}
