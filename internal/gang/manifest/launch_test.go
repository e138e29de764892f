package manifest

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	clusterHead = "apiVersion: podmuster.io/v1alpha1\nkind: MusterCluster\n"
	podHead     = "apiVersion: v1\nkind: Pod\n"
	containers  = "containers: [{name: main, image: a.invalid}]"

	clusterYAML = clusterHead + `metadata: {name: train, namespace: ml, labels: {day: 2026-01-15}}
spec:
  groups:
    - name: worker
      replicas: 4
      setup: |
        echo "$HOME" 🚀
        true
      template: {spec: {` + containers + `}}
  proxy: {httpProxy: "http://proxy.invalid:3128"}
  timeouts: {blocked: 1m30s, pull: 0, init: null}
  keepOnFailure: true
`
	clusterJSON = `{"apiVersion": "podmuster.io\/v1alpha1", "kind": "MusterCluster",
	"metadata": {"name": "train", "namespace": "ml", "labels": {"day": "2026-01-15"}},
	"spec": {"groups": [{"name": "worker", "replicas": 4, "setup": "echo \"$HOME\" \ud83d\ude80\ntrue\n",
		"template": {"spec": {"containers": [{"name": "main", "image": "a.invalid"}]}}}],
	"proxy": {"httpProxy": "http://proxy.invalid:3128"}, "timeouts": {"blocked": "90s", "pull": "0s"}, "keepOnFailure": true}}`
)

func readAsJSON(t *testing.T, file string) string {
	t.Helper()
	req, err := ReadLaunch(strings.NewReader(file), "fallback")
	require.NoError(t, err)
	return protojson.Format(req)
}

func utf16(t *testing.T, order unicode.Endianness, s string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
	require.NoError(t, err)
	return encoded
}

func TestReadLaunchReadsEveryFormTheSame(t *testing.T) {
	crlf := strings.ReplaceAll(clusterYAML, "\n", "\r\n")
	for name, file := range map[string]string{
		"YAML":             clusterYAML,
		"JSON":             clusterJSON,
		"CRLF":             crlf,
		"BOM":              "\ufeff" + clusterYAML,
		"BOM before JSON":  "\ufeff" + clusterJSON,
		"UTF-16LE":         utf16(t, unicode.LittleEndian, crlf),
		"UTF-16BE":         utf16(t, unicode.BigEndian, clusterJSON),
		"empty documents":  "# one\n---\n# two\n--- # three\n" + clusterYAML + "...\n---\n",
		"YAML 1.1 boolean": strings.Replace(clusterYAML, "keepOnFailure: true", "keepOnFailure: yes", 1),
		"a merge":          strings.Replace(clusterYAML, "replicas: 4", "replicas: 4\n      <<: {replicas: 1, name: other}", 1),
	} {
		t.Run(name, func(t *testing.T) {
			assert.JSONEq(t, `{"namespace": "ml", "name": "train", "labels": {"day": "2026-01-15"}, "spec": {
				"groups": [{"name": "worker", "replicas": 4, "setup": "echo \"$HOME\" 🚀\ntrue\n",
					"template": {"spec": {"containers": [{"name": "main", "image": "a.invalid"}]}}}],
				"proxy": {"httpProxy": "http://proxy.invalid:3128"},
				"timeouts": {"blocked": "90s", "pull": "0s"}, "keepOnFailure": true}}`, readAsJSON(t, file))
		})
	}
}

func TestReadLaunchFollowsAnchors(t *testing.T) {
	const template = `{"spec": {"containers": [{"name": "main", "image": "a.invalid"}], "volumes": [{"name": "v", "secret": {"defaultMode": 256}}]}}`
	assert.JSONEq(t, `{"namespace": "fallback", "name": "a", "spec": {"groups": [
		{"name": "head", "template": `+template+`}, {"name": "worker", "replicas": 2, "template": `+template+`}]}}`,
		readAsJSON(t, clusterHead+`metadata: {name: a}
spec:
  groups:
  - &head {name: head, template: {spec: {`+containers+`, volumes: [{name: v, secret: {defaultMode: 0400}}]}}}
  - {<<: *head, name: worker, replicas: 2}`))
}

func TestReadLaunchMakesAPodIntoACluster(t *testing.T) {
	assert.JSONEq(t, `{"namespace": "fallback", "name": "web", "labels": {"app": "web"}, "spec": {"groups": [{"name": "main", "template": {
		"metadata": {"annotations": {"note": "kept"}},
		"spec": {"restartPolicy": "Always", "containers": [{"name": "main", "image": "a.invalid"}]}}}]}}`,
		readAsJSON(t, podHead+`metadata:
  name: web
  labels: {app: web}
  annotations: {note: kept, kubectl.kubernetes.io/last-applied-configuration: "{}"}
  uid: "1"
  resourceVersion: "7"
  creationTimestamp: 2026-01-15T10:00:00Z
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "2"}]
  managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {}}}]
spec: {`+containers+`}
status: {phase: Running, fromANewerKubernetes: true}`))

	assert.Contains(t, readAsJSON(t, podHead+"metadata: {name: a}\nspec: {restartPolicy: Never, "+containers+"}"), `"Never"`)
}

func TestReadLaunchRefuses(t *testing.T) {
	change := func(from, to string) string { return strings.Replace(clusterYAML, from, to, 1) }
	for want, file := range map[string]string{
		"the file is empty":                             "# nothing\n---\n",
		"larger than the limit of 4 MiB":                strings.Repeat(" ", MaxLaunchBytes+1),
		"not UTF-8 text":                                change("🚀", "\xe9"),
		"not valid JSON: line 2: invalid character '/'": strings.Replace(clusterJSON, "\n", "\n// note\n", 1),
		"not valid YAML: line 3":                        clusterHead + "spec: a: b",
		"does not hold a Kubernetes object":             "- a",
		"has 2 documents":                               clusterYAML + "---\n" + clusterYAML,
		"has 3 documents":                               clusterJSON + clusterJSON + clusterJSON,
		`line 8: mapping key "replicas" already`:        change("replicas: 4", "replicas: 4\n      replicas: 5"),
		`duplicate field "spec.groups[0].name"`:         strings.Replace(clusterJSON, `"replicas"`, `"name": "b", "replicas"`, 1),
		"contains itself":                               "a: &a [*a]",
		"has no JSON form":                              change("replicas: 4", "replicas: .inf"),
		"kind: required":                                "apiVersion: v1",
		`kind: cannot launch "Deployment"`:              "apiVersion: apps/v1\nkind: Deployment",
		"apiVersion: required":                          "kind: Pod",
		`unknown version "podmuster.io/v1"`:             change("v1alpha1", "v1"),
		`metadata.namepsace: unknown field; did`:        change("namespace", "namepsace"),
		`metadata.name: "Train" must be`:                change("train", "Train"),
		`metadata.labels.day: the value "a b"`:          change("2026-01-15", "a b"),
		`groups[0].replica: unknown field; did`:         change("replicas", "replica"),
		"spec.groups[0].replicas: must be at":           change("replicas: 4", "replicas: 0"),
		"spec.groups[0].replicas: must be a num":        change("replicas: 4", "replicas: four"),
		`did you mean "keepOnFailure"?`:                 change("keepOnFailure", "keep_on_failure"),
		"spec.timeouts.blocked: must be a durat":        change("1m30s", "90"),
		"spec.timeouts.blocked: must not be neg":        change("1m30s", "-1m"),
		"template.spec.containers[0].imag: unkn":        change("image", "imag"),
		"spec.groups: required":                         clusterHead + "metadata: {name: a}",
		"metadata.name: required\nspec.container":       podHead,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := ReadLaunch(strings.NewReader(file), "ml")
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestClusterFileHasEveryFieldOfTheSpec(t *testing.T) {
	var compare func(protoreflect.MessageDescriptor, reflect.Type)
	compare = func(message protoreflect.MessageDescriptor, mirror reflect.Type) {
		if mirror.Kind() == reflect.Slice {
			mirror = mirror.Elem()
		}
		require.Equal(t, message.Fields().Len(), mirror.NumField(), "the fields of %s", message.Name())
		for field := range mirror.Fields() {
			described := message.Fields().ByJSONName(field.Tag.Get("json"))
			require.NotNil(t, described, "%s.%s", message.Name(), field.Name)
			if inner := described.Message(); inner != nil && inner.ParentFile() == message.ParentFile() {
				compare(inner, field.Type)
			}
		}
	}
	compare(new(musterv1.ClusterSpec).ProtoReflect().Descriptor(), reflect.TypeOf(clusterFile{}.Spec))
}
