// Package kueue runs the real Kueue for a test, with its pod integration and its webhooks.
//
// Kueue is built from source in a module of its own, so it is not in go.mod. It runs on a node of the test's own, which
// subtests share, and acts only on the namespaces that [Manage] or [Queue] hands it.
package kueue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	// managedLabel marks the namespaces that Kueue and its webhooks act on.
	managedLabel = "muster.test/kueue"

	webhookPort = 9443
	// Kueue reads the certificate for its metrics from here, even when it serves none.
	certificates = "/etc/kueue/metrics/certs"

	configuration = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: %d, certDir: %s}
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
featureGates: {VisibilityOnDemand: false}
managedJobsNamespaceSelector: {matchLabels: {%s: "true"}}
integrations: {frameworks: [pod]}
`
	// The /etc that this covers is only the visitor's.
	withCertificates = `mount -t tmpfs tmpfs /etc && mkdir -p ` + certificates + ` && cd ` + certificates + ` &&
		ln -s "$0/server.crt" tls.crt && ln -s "$0/server.key" tls.key && exec "$@"`
)

// Start runs Kueue until the test ends, and returns once it acts on pods. Its definitions are cluster-wide,
// so this calls [node.Own] unless the test has. Call it first, and let subtests share it.
func Start(t testing.TB) *harness.Process {
	t.Helper()
	folder := node.Install(t, "kueue")
	if !node.IsOwn(t) {
		node.Own(t, "kueue")
	}
	components := filepath.Join(source(t, folder), "config", "components")
	define(t, filepath.Join(components, "crd", "bases"))

	file, kubeconfig := filepath.Join(t.TempDir(), "kueue.yaml"), node.Kubeconfig(t)
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, configuration, webhookPort, certificates, managedLabel), 0o600))
	manager := harness.Start(t, node.Visitor(t,
		"sh", "-c", withCertificates, filepath.Dir(kubeconfig), filepath.Join(folder, "kueue"), "--config", file, "--kubeconfig", kubeconfig))
	manager.Stderr.Await(t, "Serving webhook server")
	registerWebhooks(t, filepath.Join(components, "webhook", "manifests.yaml"))
	// Nothing else shows that the API server has begun to call them.
	Manage(t, node.Namespace(t))
	return manager
}

// source returns the folder of the module that the program was built from.
func source(t testing.TB, folder string) string {
	t.Helper()
	download := exec.Command("go", "mod", "download", "-json", "sigs.k8s.io/kueue")
	download.Dir = folder
	output, err := download.Output()
	require.NoError(t, err, "%s", output)
	var module struct{ Dir string }
	require.NoError(t, json.Unmarshal(output, &module))
	return module.Dir
}

func define(t testing.TB, definitions string) {
	t.Helper()
	kubectl := func(t require.TestingT, command *exec.Cmd) {
		command.Args = append(command.Args, "--cache-dir=/run/kubectl", "--filename", definitions)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	kubectl(t, node.Command(t, "kubectl", "create"))
	// kubectl gives up on a definition that has no conditions yet.
	harness.Eventually(t, func(c *assert.CollectT) {
		kubectl(c, node.Command(t, "kubectl", "wait", "--for=condition=Established"))
	})
}

// served matches the webhooks for pods and for Kueue's own kinds. The rest belong to other integrations.
var served = regexp.MustCompile(`^[mv](pod|workload|clusterqueue|resourceflavor|cohort)\.kb\.io$`)

func registerWebhooks(t testing.TB, manifests string) {
	t.Helper()
	authority, err := os.ReadFile(node.Config(t).CAFile)
	require.NoError(t, err)
	file, err := os.Open(manifests)
	require.NoError(t, err)
	defer file.Close()
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		// A validating one has the same fields.
		var config admissionv1.MutatingWebhookConfiguration
		err := documents.Decode(&config)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		if config.Kind == "" {
			continue
		}
		config.Webhooks = slices.DeleteFunc(config.Webhooks, func(hook admissionv1.MutatingWebhook) bool { return !served.MatchString(hook.Name) })
		for i := range config.Webhooks {
			hook := &config.Webhooks[i]
			url := fmt.Sprintf("https://127.0.0.1:%d%s", webhookPort, *hook.ClientConfig.Service.Path)
			hook.ClientConfig = admissionv1.WebhookClientConfig{URL: &url, CABundle: authority}
			hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{managedLabel: "true"}}
			hook.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: IgnoredLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
			}}
		}
		document, err := json.Marshal(config)
		require.NoError(t, err)
		Create(t, string(document))
	}
}
