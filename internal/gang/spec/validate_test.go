package spec_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"sigs.k8s.io/yaml"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

type request = musterv1.LaunchClusterRequest

const (
	container = "{name: main, image: app.invalid/app}"
	template  = "{spec: {containers: [" + container + "]}}"
)

func withSpec(t *testing.T, specYAML string) *request {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(specYAML))
	require.NoError(t, err)
	req := &request{Namespace: "ml", Name: "train", Spec: &musterv1.ClusterSpec{}}
	require.NoError(t, protojson.Unmarshal(data, req.GetSpec()))
	return req
}

func withTemplate(t *testing.T, templateYAML string) *request {
	t.Helper()
	return withSpec(t, "groups: [{name: w, template: "+templateYAML+"}]")
}

func group(r *request) *musterv1.Group { return r.GetSpec().GetGroups()[0] }

func onlyProblem(t *testing.T, req *request) spec.Problem {
	t.Helper()
	var invalid *spec.InvalidError
	require.ErrorAs(t, spec.ValidateLaunch(req), &invalid)
	require.Len(t, invalid.Problems, 1)
	return invalid.Problems[0]
}

func TestValidateLaunchAccepts(t *testing.T) {
	for name, specYAML := range map[string]string{
		"the least":        "groups: [{name: w, template: " + template + "}]",
		"the most pods":    "groups: [{name: w, replicas: 5000, template: " + template + "}]",
		"no time limit":    "{timeouts: {pull: 0s}, groups: [{name: w, template: " + template + "}]}",
		"a proxy password": "{proxy: {httpProxy: 'http://me:p%40ss@[::1]:3128'}, groups: [{name: w, template: " + template + "}]}",
		"setup, run, args": "groups: [{name: w, setup: a, run: b, template: {spec: {containers: [{name: c, image: a.invalid, args: [x]}]}}}]",
		"a full template": `
groups:
- name: w
  template:
    metadata: {creationTimestamp: null, labels: {example.com/team: vision}, annotations: {Example.com/Note: any text}}
    spec:
      hostname: only
      restartPolicy: OnFailure
      schedulingGates: [{name: example.com/queue}]
      securityContext: {runAsUser: 1000680000}
      volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]
      initContainers: [{name: sidecar, image: a.invalid, restartPolicy: Always}]
      containers:
      - name: main
        image: a.invalid
        envFrom: [{secretRef: {name: token}}]
        resources: {requests: {cpu: 0.5, memory: 1e9}, limits: {nvidia.com/gpu: 8}}
        readinessProbe: {httpGet: {port: http}}
        livenessProbe: {tcpSocket: {port: 80}}`,
	} {
		t.Run(name, func(t *testing.T) {
			req := withSpec(t, specYAML)
			before := proto.CloneOf(req)
			require.NoError(t, spec.ValidateLaunch(req))
			assert.True(t, proto.Equal(before, req), "the request changed")
			_, err := spec.DecodeTemplate(group(req).GetTemplate().AsMap())
			assert.NoError(t, err)
		})
	}
}

func TestValidateLaunchRefusesContainers(t *testing.T) {
	for _, tc := range []struct{ fields, field, message string }{
		{"comand: [a]", "comand", `did you mean "command"?`},
		{"WorkingDir: /", "WorkingDir", `did you mean "workingDir"?`},
		{"image_pull_policy: Never", "image_pull_policy", `did you mean "imagePullPolicy"?`},
		{"limits: {cpu: 1}", "limits", `put it under "resources"?`},
		{"gpus: 1", "gpus", "unknown field"},
		{"resources: {maximum: {}}", "resources.maximum", "the fields here are claims, limits, requests"},
		{"command: sleep 1", "command", "must be a list, not a string"},
		{"command: [sleep, 1]", "command[1]", "must be a string, not a number; put it in quotes"},
		{"env: [null]", "env[0]", "must be a map, not empty"},
		{"tty: 'true'", "tty", "must be a boolean, not a string"},
		{"ports: [{containerPort: 1.5}]", "ports[0].containerPort", "must be a whole number, not 1.5"},
		{"ports: [{containerPort: 2147483648}]", "ports[0].containerPort", "out of range"},
		{"livenessProbe: {tcpSocket: {port: [80]}}", "livenessProbe.tcpSocket.port", "must be a number, not a list"},
		{"resources: {limits: {memory: 4GB}}", "resources.limits.memory", `"4GB" is not a quantity`},
		{"resources: {limits: {memory: Gi}}", "resources.limits.memory", `"Gi" is not a quantity`},
		{"resources: {limits: {cpu: '1e-999999999'}}", "resources.limits.cpu", "is not a quantity"},
		{"resources: {limits: {cpu: -1}}", "resources.limits.cpu", "must not be negative"},
		{"resources: {limits: {nvidia.com/gpu: true}}", `resources.limits["nvidia.com/gpu"]`, "must be a quantity"},
		{"imagePullPolicy: always", "imagePullPolicy", `did you mean "Always"?`},
		{"imagePullPolicy: sometimes", "imagePullPolicy", "use one of Always, IfNotPresent, Never"},
		{"restartPolicy: Alawys", "restartPolicy", `did you mean "Always"?`},
	} {
		t.Run(tc.fields, func(t *testing.T) {
			got := onlyProblem(t, withTemplate(t, "{spec: {containers: [{name: main, image: a.invalid, "+tc.fields+"}]}}"))
			assert.Equal(t, "spec.groups[0].template.spec.containers[0]."+tc.field, got.Field)
			assert.Contains(t, got.Message, tc.message)
		})
	}
}

func TestValidateLaunchRefusesTemplates(t *testing.T) {
	const containers = "containers: [" + container + "]"
	for _, tc := range []struct{ template, field, message string }{
		{"{}", "spec.containers", "required"},
		{"{spec: []}", "spec", "must be a map, not a list"},
		{"{" + containers + "}", "containers", `put it under "spec"?`},
		{"{spec: {contaienrs: []}}", "spec.contaienrs", `did you mean "containers"?`},
		{"{spec: {containers: [{name: a}]}}", "spec.containers[0].image", "required"},
		{"{spec: {containers: [{name: a, imgae: a.invalid}]}}", "spec.containers[0].imgae", `did you mean "image"?`},
		{"{spec: {containers: [{name: Main, image: a.invalid}]}}", "spec.containers[0].name", "lower-case"},
		{"{spec: {initContainers: [" + container + "], " + containers + "}}", "spec.containers[0].name", `"main" is used twice`},
		{"{spec: {restartPolicy: never, " + containers + "}}", "spec.restartPolicy", `did you mean "Never"?`},
		{"{spec: {schedulingGates: [{name: podmuster.io/gang}], " + containers + "}}", "spec.schedulingGates[0]", "Muster's own"},
		{"{metadata: {labels: {podmuster.io/group: a}}, spec: {" + containers + "}}", `metadata.labels["podmuster.io/group"]`, "Muster's own"},
		{"{metadata: {labels: {version: 1}}, spec: {" + containers + "}}", "metadata.labels.version", "put it in quotes"},
		{"{metadata: {creationTimestamp: today}, spec: {" + containers + "}}", "metadata.creationTimestamp", "cannot parse"},
	} {
		t.Run(tc.template, func(t *testing.T) {
			got := onlyProblem(t, withTemplate(t, tc.template))
			assert.Equal(t, "spec.groups[0].template."+tc.field, got.Field)
			assert.Contains(t, got.Message, tc.message)
		})
	}
}

func TestValidateLaunchRefusesRequests(t *testing.T) {
	long := func(n int) string { return strings.Repeat("a", n) }
	addGroup := func(r *request, name string, replicas int32) {
		r.Spec.Groups = append(r.Spec.Groups, &musterv1.Group{Name: name, Replicas: &replicas, Template: group(r).GetTemplate()})
	}
	pull := func(d *durationpb.Duration) func(*request) {
		return func(r *request) { r.Spec.Timeouts = &musterv1.Timeouts{Pull: d} }
	}
	unknownField := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1)

	for _, tc := range []struct {
		field, message string
		change         func(*request)
	}{
		{"namespace", "required", func(r *request) { r.Namespace = "" }},
		{"name", `"a.b" must be lower-case`, func(r *request) { r.Name = "a.b" }},
		{"name", `"tr\u0430in"`, func(r *request) { r.Name = "tr\u0430in" }},
		{"name", "has 57 characters; the limit is 56", func(r *request) { r.Name = long(57) }},
		{"requestId", "the limit is 128", func(r *request) { r.RequestId = long(129) }},
		{"labels.team", `the value "a b"`, func(r *request) { r.Labels = map[string]string{"team": "a b"} }},
		{`labels["a b"]`, "the key must be", func(r *request) { r.Labels = map[string]string{"a b": ""} }},
		{`annotations["PodMuster.io/place"]`, "Muster's own", func(r *request) { r.Annotations = map[string]string{"PodMuster.io/place": ""} }},
		{"annotations", "the limit is 32 KiB", func(r *request) { r.Annotations = map[string]string{"a": long(32 << 10)} }},
		{"request", "unknown protobuf field 99", func(r *request) { r.ProtoReflect().SetUnknown(unknownField) }},
		{"spec.groups[0]", "unknown protobuf field 99", func(r *request) { group(r).ProtoReflect().SetUnknown(unknownField) }},
		{"spec", "as JSON; the limit is 256 KiB", func(r *request) { group(r).Run = long(256 << 10) }},
		{"spec", "as protobuf", func(r *request) { group(r).Run = long(768 << 10) }},
		{"spec", "has no JSON form", func(r *request) { group(r).Template.Fields["metadata"] = &structpb.Value{} }},
		{"spec.groups", "required", func(r *request) { r.Spec = nil }},
		{"spec.groups", "5001 pods; the limit is 5000", func(r *request) { addGroup(r, "b", 5000) }},
		{"spec.groups", "4294967295 pods", func(r *request) { addGroup(r, "b", math.MaxInt32); addGroup(r, "c", math.MaxInt32) }},
		{"spec.groups", "65 groups; the limit is 64", func(r *request) {
			for i := range 64 {
				addGroup(r, fmt.Sprint("g", i), 1)
			}
		}},
		{"spec.groups[1].name", `"w" is used twice`, func(r *request) { addGroup(r, "w", 1) }},
		{"spec.groups[1].name", `-main-10" has 64 characters`, func(r *request) { r.Name = long(56); addGroup(r, "main", 11) }},
		{"spec.groups[0].replicas", "must be at least 1, not 0", func(r *request) { group(r).Replicas = proto.Int32(0) }},
		{"spec.groups[0].setup", "the limit is 120 KiB", func(r *request) { group(r).Setup = long(120<<10 + 1) }},
		{"spec.groups[0].setup", "must be UTF-8", func(r *request) { group(r).Setup = "\xff" }},
		{"spec.groups[0].run", "NUL", func(r *request) { group(r).Run = "a\x00" }},
		{"spec.groups[0].template", "required", func(r *request) { group(r).Template = nil }},
		{"spec.groups[0].template.spec.hostname", "would give 2 pods one DNS name", func(r *request) {
			r.Spec = withSpec(t, "groups: [{name: w, replicas: 2, template: {spec: {hostname: a, containers: ["+container+"]}}}]").GetSpec()
		}},
		{"spec.groups[0].template.spec.containers[0].args", "put the entrypoint in command", func(r *request) {
			r.Spec = withSpec(t, "groups: [{name: w, setup: a, template: {spec: {containers: [{name: a, image: a.invalid, args: [x]}]}}}]").GetSpec()
		}},
		{"spec.timeouts.pull", "must not be negative", pull(durationpb.New(-time.Second))},
		{"spec.timeouts.pull", "at most a year", pull(&durationpb.Duration{Seconds: math.MaxInt64})},
		{"spec.timeouts.pull", "not a valid duration", pull(&durationpb.Duration{Seconds: 5, Nanos: -1})},
		{"spec.proxy.noProxy", "one line", func(r *request) { r.Spec.Proxy = &musterv1.Proxy{NoProxy: "a\nb"} }},
	} {
		t.Run(tc.field+" "+tc.message, func(t *testing.T) {
			req := withTemplate(t, template)
			tc.change(req)
			got := onlyProblem(t, req)
			assert.Equal(t, tc.field, got.Field)
			assert.Contains(t, got.Message, tc.message)
		})
	}
}

func TestValidateLaunchNeverRepeatsAProxyPassword(t *testing.T) {
	for _, url := range []string{"me:hunter2@proxy.invalid:3128", "http://me:hunter2%@proxy.invalid", "htp://me:hunter2@proxy.invalid"} {
		req := withTemplate(t, template)
		req.Spec.Proxy = &musterv1.Proxy{HttpsProxy: url}
		got := onlyProblem(t, req)
		assert.Equal(t, "spec.proxy.httpsProxy", got.Field)
		assert.NotContains(t, got.Message, "hunter2")
	}
}

func TestValidateLaunchListsEveryProblem(t *testing.T) {
	req := withTemplate(t, "{spec: {hostNetwrok: true, containers: [{name: main}]}}")
	req.Name = ""
	assert.EqualError(t, spec.ValidateLaunch(req), `name: required
spec.groups[0].template.spec.hostNetwrok: unknown field; did you mean "hostNetwork"?
spec.groups[0].template.spec.containers[0].image: required`)
}

func TestValidateLaunchBoundsItsAnswer(t *testing.T) {
	req := withTemplate(t, template)
	for i := range 100 {
		group(req).Template.Fields[fmt.Sprint(i, strings.Repeat("x", 2000))] = structpb.NewBoolValue(true)
	}
	err := spec.ValidateLaunch(req)
	require.ErrorContains(t, err, "\nand 80 more")
	assert.Less(t, len(err.Error()), 4<<10)
}

func TestValidateKey(t *testing.T) {
	require.NoError(t, spec.ValidateKey(strings.Repeat("a", 63), "7b"))
	for _, token := range []string{"", "a.b", "*", ">", "a b", "-a", "a\n"} {
		require.ErrorContains(t, spec.ValidateKey(token, "a"), "namespace: ")
		require.ErrorContains(t, spec.ValidateKey("a", token), "name: ")
		require.ErrorContains(t, spec.ValidateNamespace(token), "namespace: ")
		require.ErrorContains(t, spec.ValidateName(token), "name: ")
	}
}
