package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	crashedPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "ml", "name": "crashed", "uid": "u1"},
		"spec": {"nodeName": "n", "restartPolicy": "Never", "containers": [{"name": "main", "image": "a.invalid"}]},
		"status": {"phase": "Failed", "containerStatuses": [
			{"name": "main", "state": {"terminated": {"exitCode": 3, "reason": "Error", "startedAt": "2026-01-15T09:59:00Z"}}}]}}`
	newPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "web", "name": "new"},
		"spec": {"containers": [{"name": "main", "image": "a.invalid"}]}, "status": {"phase": "Pending"}}`
	savedPods = `{"kind": "List", "items": [` + crashedPod + `,` + newPod + `]}`
)

func explainSaved(t *testing.T, args ...string) result {
	return runWith(t.Context(), savedPods, append([]string{"explain", "-f", "-", "--now", "2026-01-15T10:00:00Z"}, args...)...)
}

func TestExplainFileAsJSON(t *testing.T) {
	got := explainSaved(t, "-o", "json")
	require.Zero(t, got.code)
	var document struct{ Pods []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &document))
	require.Len(t, document.Pods, 2)
	assert.Subset(t, document.Pods[0]["diagnosis"], map[string]any{"cause": "CAUSE_CONTAINER_FAILED", "exitCode": 3.0})
	assert.Equal(t, map[string]any{"namespace": "web", "name": "new"}, document.Pods[1])
}

func TestExplainFileAsText(t *testing.T) {
	const progressing = "Pod web/new is starting, with no problem seen: SCHEDULING.\n"
	got := explainSaved(t).stdout
	assert.Contains(t, got, "CONTAINER_FAILED (permanent): 1 pod\n  Where:     pod ml/crashed, container main")
	assert.Contains(t, got, "\n\n2 pods: 1 with a problem, 1 starting.\n")
	assert.Contains(t, explainSaved(t, "crashed").stdout, "Pod ml/crashed has failed.\n  Cause:     CONTAINER_FAILED (permanent)\n")
	assert.Equal(t, result{stderr: "No pods that match a=b found in the file.\n"}, explainSaved(t, "-l", "a=b"))

	assert.Equal(t, result{stdout: progressing}, explainSaved(t, "pod/new"))
	assert.Equal(t, result{stdout: progressing}, explainSaved(t, "-n", "web"))
	assert.Equal(t, result{stderr: "No pods of db namespace found in the file.\n"}, explainSaved(t, "-n", "db"))
	assert.Equal(t, result{code: 1, stderr: "error: the file has no pod \"other\"\n"}, explainSaved(t, "other"))
}

func TestExplainSaysWhatItSkips(t *testing.T) {
	got := runWith(t.Context(), `{"kind": "List", "items": [{"kind": "Job"}, {"kind": "POD"}, `+newPod+`]}`, "explain", "-f", "-")
	assert.Zero(t, got.code)
	assert.Equal(t, `warning: skipped objects that are neither Pod nor Event: ["Job" "POD"]`+"\n", got.stderr)
}

func TestExplainLive(t *testing.T) {
	for name, allowed := range map[string]bool{"with every right": true, "with pods only": false} {
		t.Run(name, func(t *testing.T) {
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				var body string
				switch path := r.URL.Path; {
				case path == "/api/v1/namespaces/ml/pods/crashed":
					body = crashedPod
				case !allowed:
					w.WriteHeader(http.StatusForbidden)
				case path == "/api/v1/namespaces/ml/events" && r.FormValue("fieldSelector") == "involvedObject.uid=u1":
					body = `{"apiVersion": "v1", "kind": "EventList"}`
				case path == "/api/v1/namespaces/ml/pods/crashed/log" && r.FormValue("container") == "main":
					body = "bad \xff\x1b[0m\n"
				default:
					w.WriteHeader(http.StatusNotFound)
				}
				_, err := io.WriteString(w, body)
				assert.NoError(t, err)
			}))
			defer api.Close()
			t.Setenv("KUBECONFIG", writeFile(t, `{current-context: a, contexts: [{name: a, context: {cluster: k, namespace: ml}}],
				clusters: [{name: k, cluster: {server: "`+api.URL+`"}}]}`))

			got := run(t, "explain", "pod/crashed")
			assert.Zero(t, got.code)
			assert.Contains(t, got.stdout, "CONTAINER_FAILED")
			if !allowed {
				assert.Regexp(t, `^warning: cannot read the pod's Events.*\nwarning: cannot read the container's log`, got.stderr)
				return
			}
			assert.Empty(t, got.stderr)
			assert.Contains(t, got.stdout, "Log tail:  bad \ufffd")
			assert.NotContains(t, got.stdout, "\x1b")
			assert.Contains(t, run(t, "explain", "other").stderr, `pod "other" not found in ml namespace`)
		})
	}
}
