package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness/node"
)

func podsHaveSiteSettings(t *testing.T) {
	assert.Equal(t, "test", must(t, kubectl(t, "-n", "ml", "get", "pod", "by-token-worker-0", "-o", "jsonpath={.metadata.labels.site}"), ""))
	environment := must(t, kubectl(t, "-n", "ml", "exec", "by-token-worker-0", "--", "env"), "")
	assert.Subset(t, strings.Fields(environment), []string{"SITE=test", "HTTP_PROXY=http://plain.invalid:3128", "HTTPS_PROXY=" + secretProxy})
	// The last is the node's Service range, which only the API tells.
	for _, direct := range []string{"wiki.invalid", "10.87.8.0/21", "10.87.1.0/24"} {
		assert.Regexp(t, "NO_PROXY=.*"+direct, environment)
	}
	assert.NotContains(t, logs(t), "hunter2")
}

func dryRunFindsWhatIsMissing(t *testing.T, u user) {
	_, err := u.muster(t, gang("sound"), "launch", "--dry-run", "-f", "-")
	require.NoError(t, err)

	output, err := u.muster(t, fmt.Sprintf(`
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata: {name: lacking}
spec:
  groups:
    - name: worker
      template:
        spec:
          containers: [{name: main, image: %q}]
          volumes:
            - {name: a, secret: {secretName: absent-secret}}
            - {name: b, configMap: {name: absent-map}}
            - {name: c, persistentVolumeClaim: {claimName: absent-claim}}
`, node.Image("busybox")), "launch", "--dry-run", "-f", "-")
	require.ErrorContains(t, err, "exit code 1")
	for _, name := range []string{"absent-secret", "absent-map", "absent-claim"} {
		assert.Contains(t, output, name)
	}
	assert.NotContains(t, output, "may not read", "the launcher has every right that it needs")
	assert.NotRegexp(t, "sound|lacking", must(t, kubectl(t, "-n", "ml", "get", "pods,services,musterclusters", "-o", "name"), ""))
}
