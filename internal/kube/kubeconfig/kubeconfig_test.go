package kubeconfig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/kube/kubeconfig"
)

const twoContexts = `
clusters:
- {name: a, cluster: {server: "https://a.invalid"}}
- {name: b, cluster: {server: "https://b.invalid"}}
contexts:
- {name: a, context: {cluster: a}}
- {name: b, context: {cluster: b}}
`

func TestREST(t *testing.T) {
	write := func(content string) string {
		file := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		return file
	}
	a, b, neither := write(twoContexts+"current-context: a"), write(twoContexts+"current-context: b"), write(twoContexts)
	missing := filepath.Join(t.TempDir(), "missing")

	for name, tc := range map[string]struct{ variable, file, context, host, err string }{
		"the variable":       {variable: a, host: "https://a.invalid"},
		"the flag wins":      {variable: a, file: b, host: "https://b.invalid"},
		"another context":    {variable: a, context: "b", host: "https://b.invalid"},
		"nothing":            {variable: missing, err: "no Kubernetes cluster is configured"},
		"a missing file":     {variable: a, file: missing, err: missing},
		"no current context": {variable: a, file: neither, err: "choose one with --context"},
		"an unknown context": {variable: a, context: "c", err: `context "c" does not exist`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", tc.variable)
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			config, err := kubeconfig.REST(tc.file, tc.context)
			if tc.err != "" {
				require.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tc.host, config.Host)
		})
	}
}
