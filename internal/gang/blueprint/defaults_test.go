package blueprint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/gang/spec"
)

const podConfig = `
metadata: {labels: {team: site, zone: a}}
spec:
  hostNetwork: true
  nodeSelector: {pool: gpu, os: linux}
  tolerations: [{key: gpu, operator: Exists}]
  imagePullSecrets: [{name: site}]
  volumes: [{name: ca, configMap: {name: ca}}, {name: scratch, emptyDir: {}}]
  initContainers: [{name: trust, image: trust.invalid}]
  containers:
    - {name: agent, image: agent.invalid}
    - {name: absent, workingDir: /nowhere}
    - {name: main, workingDir: /work}
    - name: "*"
      env: [{name: CA, value: /ca}, {name: TOKEN, value: site}]
      volumeMounts: [{name: ca, mountPath: /ca}]
`

func siteWith(t *testing.T, config string) Site {
	t.Helper()
	parsed, err := manifest.ReadPodConfig(strings.NewReader(config))
	require.NoError(t, err)
	return Site{PodConfig: parsed}
}

func TestATemplateGoesOverTheSitesDefaults(t *testing.T) {
	g := group(t, "worker", 1, `spec:
  hostNetwork: false
  affinity: null
  nodeSelector: {pool: cpu}
  tolerations: [{key: spot, operator: Exists}]
  imagePullSecrets: [{name: own}]
  volumes: [{name: scratch, hostPath: {path: /big}}]
  initContainers: [{name: fetch, image: app.invalid, volumeMounts: null}]
  containers:
    - {name: main, image: app.invalid, env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: BUNDLE, value: $(CA)/all}]}`)
	merged, err := overDefaults(siteWith(t, podConfig).PodConfig, must(spec.DecodeTemplate(g.Template.AsMap())), spec.WithoutNulls(g.Template.AsMap()))
	require.NoError(t, err)
	var want corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
nodeSelector: {pool: cpu, os: linux}
tolerations: [{key: gpu, operator: Exists}, {key: spot, operator: Exists}]
imagePullSecrets: [{name: own}, {name: site}]
volumes: [{name: ca, configMap: {name: ca}}, {name: scratch, hostPath: {path: /big}}]
initContainers:
  - {name: trust, image: trust.invalid, env: &env [{name: CA, value: /ca}, {name: TOKEN, value: site}], volumeMounts: &ca [{name: ca, mountPath: /ca}]}
  - {name: fetch, image: app.invalid, env: *env, volumeMounts: *ca}
containers:
  - name: main
    image: app.invalid
    workingDir: /work
    env: [{name: CA, value: /ca}, {name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: BUNDLE, value: $(CA)/all}]
    volumeMounts: *ca
  - {name: agent, image: agent.invalid, env: *env, volumeMounts: *ca}`), &want))
	assert.YAMLEq(t, string(must(yaml.Marshal(want))), string(must(yaml.Marshal(merged.Spec))))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheSitesContainersAreNotTheTemplates(t *testing.T) {
	g := group(t, "worker", 1, plain)
	g.Run = "train"
	pod := drawAt(t, siteWith(t, podConfig), Launch{Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{g}}}).Pod(podmeta.Place{})
	assert.Equal(t, "main", pod.Annotations[podmeta.AnnotationScripts])
	assert.Equal(t, "main", pod.Annotations[podmeta.AnnotationContainers])
	assert.Equal(t, "0", variables(pod.Spec.InitContainers[0])["MUSTER_RANK"])
	assert.Equal(t, []string{"vision", "a"}, []string{pod.Labels["team"], pod.Labels["zone"]})
}

func TestABadPodConfigNamesItsFault(t *testing.T) {
	for config, want := range map[string]string{
		"":                                      "the file is empty",
		"- a":                                   "one pod template",
		"tolerations: []":                       `did you mean to put it under "spec"`,
		"spec: {restartPolicy: Always}":         "spec.restartPolicy: is for each template",
		`spec: {initContainers: [{name: "*"}]}`: "under containers",
		"spec: {containers: [{image: a}]}":      "spec.containers[0].name: required",
		"metadata: {labels: {podmuster.io/a: b}}": "Muster's own",
	} {
		_, err := manifest.ReadPodConfig(strings.NewReader(config))
		assert.ErrorContains(t, err, want, config)
	}
}

func TestImagesArePinnedWhereverTheyArePulled(t *testing.T) {
	b := drawAt(t, siteWith(t, podConfig), Launch{
		Digests: map[string]string{"app.invalid:1": "sha256:a"},
		Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{group(t, "head", 1, plain), group(t, "worker", 1, `spec:
  volumes: [{name: model, image: {reference: model.invalid}}]
  initContainers: [{name: fetch, image: "app.invalid:1"}]
  containers: [{name: main, image: "app.invalid:1"}, {name: local, image: "app.invalid:1", imagePullPolicy: Never}]`)}},
	})
	var unpinned, images []string
	for _, image := range b.Unpinned() {
		unpinned = append(unpinned, image.Name)
	}
	assert.Equal(t, []string{"trust.invalid", "app.invalid", "agent.invalid", "model.invalid"}, unpinned)
	for container := range containersOf(&b.Pod(podmeta.Place{Rank: 1, Generation: 2}).Spec) {
		images = append(images, container.Image)
	}
	assert.Equal(t, []string{"trust.invalid", "app.invalid:1@sha256:a", "app.invalid:1@sha256:a", "app.invalid:1", "agent.invalid"}, images)
}
