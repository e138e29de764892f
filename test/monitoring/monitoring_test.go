// Package monitoring holds the chart's alerts and dashboard to what a real Prometheus scrapes from Muster.
package monitoring

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	selectors = regexp.MustCompile(`\b([a-z]+_\w+)(\{[^}]*\})?(\(?)`)
	matchers  = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"`)
	groupings = regexp.MustCompile(`\b(?:by|without) \(([^)]*)\)`)
	templates = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// query is an alert's or a panel's expression, with the text in which its labels are filled in.
type query struct{ expression, text string }

func render(t *testing.T, values string) string {
	t.Helper()
	output, err := exec.Command(harness.Tool(t, "HELM"), "template", "../../deploy/chart", "--kube-version", "1.34.0", "--set", values).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func object(t *testing.T, name, values string, into any) {
	t.Helper()
	documents := strings.Split(render(t, values), "\n---\n")
	i := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "\n  name: "+name+"\n") })
	require.GreaterOrEqual(t, i, 0, name)
	require.NoError(t, yaml.Unmarshal([]byte(documents[i]), into))
}

func alerts(t *testing.T) (ruleFile []byte, queries []query) {
	var rule struct {
		Metadata metav1.ObjectMeta
		Spec     json.RawMessage
	}
	object(t, "muster-alerts", "monitoring.alerts.enabled=true,monitoring.alerts.labels.release=prometheus", &rule)
	assert.Equal(t, "prometheus", rule.Metadata.Labels["release"])
	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	require.NoError(t, json.Unmarshal(rule.Spec, &file))
	for _, group := range file.Groups {
		for _, alert := range group.Rules {
			queries = append(queries, query{alert.Expr, alert.Annotations.Summary})
		}
	}
	require.NotEmpty(t, queries)
	return rule.Spec, queries
}

func panels(t *testing.T) (queries []query) {
	var config corev1.ConfigMap
	object(t, "muster-dashboard", "monitoring.dashboard.enabled=true", &config)
	assert.Equal(t, "1", config.Labels["grafana_dashboard"])
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(config.Data["muster.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{target.Expr, target.LegendFormat})
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

// prometheus is the address of one. It starts only if the rules are valid.
type prometheus string

func startPrometheus(t *testing.T, rules []byte, targets ...string) prometheus {
	folder, address := t.TempDir(), harness.FreeAddress(t)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rules.yaml"), rules, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "prometheus.yml"), fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs: [{job_name: muster, static_configs: [{targets: ["%s"]}]}]`, strings.Join(targets, `", "`)), 0o600))
	command := exec.Command(harness.Tool(t, "PROMETHEUS"), "--web.listen-address", address)
	command.Dir = folder
	process := harness.Start(t, command)
	harness.Eventually(t, func(c *assert.CollectT) {
		_, answer := harness.Get("http://" + address + "/-/ready")
		assert.True(c, strings.Contains(answer, "Ready") || !process.Running())
	})
	require.True(t, process.Running(), process.Text())
	return prometheus(address)
}

// startKeeper returns the address of one that has nothing to keep, and so reports that it fails.
func startKeeper(t *testing.T, namespace string) string {
	address := harness.FreeAddress(t)
	harness.Start(t, exec.Command(harness.FastProgram(t, "cmd/musterd"), "keeper",
		"--listen", address, "--kubeconfig", node.Kubeconfig(t), "--muster-namespace", namespace))
	return address
}

// series returns the labels of each series that an expression has now.
func (p prometheus) series(t require.TestingT, expression string) (found []map[string]string) {
	_, body := harness.Get("http://" + string(p) + "/api/v1/query?query=" + url.QueryEscape(expression))
	var answer struct {
		Status string
		Data   struct {
			Result []struct{ Metric map[string]string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(body), &answer), body)
	require.Equal(t, "success", answer.Status, "%s: %s", expression, body)
	for _, result := range answer.Data.Result {
		found = append(found, result.Metric)
	}
	return found
}

// unknown returns what a query names that is not exported: a metric, a label, or the values that it selects.
func (p prometheus) unknown(t require.TestingT, q query) (missing []string) {
	p.series(t, q.expression)
	var labels []string
	for _, pattern := range []*regexp.Regexp{matchers, groupings, templates} {
		for _, match := range pattern.FindAllStringSubmatch(q.expression+q.text, -1) {
			labels = append(labels, strings.Split(match[1], ", ")...)
		}
	}
	exported := map[string]bool{}
	for _, match := range selectors.FindAllStringSubmatch(q.expression, -1) {
		if isFunction := match[3] != ""; isFunction {
			continue
		}
		found := p.series(t, match[0])
		if len(found) == 0 {
			missing = append(missing, match[0])
			continue
		}
		for label := range found[0] {
			exported[label] = true
		}
	}
	return append(missing, slices.DeleteFunc(labels, func(label string) bool { return exported[label] })...)
}

func TestBothAreOffByDefault(t *testing.T) {
	assert.NotRegexp(t, "PrometheusRule|muster-dashboard", render(t, "logLevel=info"))
}

func TestEveryMetricAndLabelIsExported(t *testing.T) {
	rules, alerting := alerts(t)
	drawn := panels(t)
	u := muster.UserOf(t, muster.NewServer(t, node.Kubeconfig(t), t.TempDir()))
	u.Server.Start(t, "--namespaces", u.Namespace)
	p := startPrometheus(t, rules, u.Server.Address, startKeeper(t, u.Namespace))

	// Some series exist only once something has happened: a wait for peers, a loss, and a launch that is held up.
	u.Launch("held", `timeouts: {blocked: 0s}`, muster.Group{Pod: "serviceAccountName: missing"})
	gang := u.Launch("gang", "startTogether: true, recovery: {restartsOnLoss: 1}", muster.Group{Replicas: 2, Run: "sleep 3600",
		Setup: `if [ "$MUSTER_RANK" = 1 ]; then ` + muster.Latch("go") + "fi"})
	harness.Eventually(t, func(c *assert.CollectT) {
		pods, err := u.RPC.ListPods(t.Context(), &musterv1.ListPodsRequest{Namespace: u.Namespace, Name: "gang"})
		require.NoError(c, err)
		require.NotEmpty(c, pods.GetPods())
		assert.Equal(c, musterv1.Stage_STAGE_WAITING_FOR_PEERS, pods.GetPods()[0].GetStage())
	})
	u.Open("gang-worker-1", "go")
	gang.Await(muster.Up)
	require.NoError(t, u.Pods().Delete(t.Context(), "gang-worker-0", metav1.DeleteOptions{}))

	harness.Eventually(t, func(c *assert.CollectT) {
		for _, q := range slices.Concat(alerting, drawn) {
			require.Empty(c, p.unknown(c, q), q.expression)
		}
		for _, q := range drawn {
			require.NotEmpty(c, p.series(c, q.expression), q.expression)
		}
		assert.Empty(c, p.series(c, `ALERTS{severity="critical"}`))
		assert.Len(c, p.series(c, `muster_keeper_failing == 1 and on () ALERTS{alertname="MusterKeeperFailing"}`), 1)
	})
	for mistake, q := range map[string]query{
		"muster_actng":                  {"max(muster_actng)", ""},
		`muster_acting{service="lost"}`: {`muster_acting{service="lost"}`, ""},
		"role":                          {"max by (service, role) (muster_acting)", ""},
		"kind":                          {`muster_acting{kind!="a"}`, ""},
		"pod":                           {"muster_acting", "{{ $labels.pod }}"},
	} {
		assert.Contains(t, p.unknown(t, q), mistake)
	}

	u.Server.Process.Kill()
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Len(c, p.series(c, `ALERTS{alertname=~"MusterStatusdAbsent|Muster.*NotActing"}`), 3)
	})
}
