package registry

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// FuzzNames only parses, and contacts nothing.
func FuzzNames(f *testing.F) {
	f.Add("registry.invalid:5000/team/app:1", "*.invalid:5000", `{"auths": {"https://*.invalid:5000/v2/team": {"auth": "YTpi"}}}`, `Bearer realm="https://auth.invalid",service="a\"b"`)
	f.Add("[::1]/app", "[::1]", `{"auths": {"[": {"username": "a"}}}`, "Basic realm=a")
	f.Fuzz(func(t *testing.T, image, hosts, dockerConfig, challenge string) {
		assert.Contains(t, []string{"", "basic", "bearer"}, challengeOf(http.Header{"Www-Authenticate": {challenge}}).scheme)
		allowed, _ := parsePatterns("--resolve-allow", []string{hosts})
		ref, err := parseReference(image)
		if err != nil {
			return
		}
		allowed.match(ref.manifestURL())
		credentialsFor(ref, []*corev1.Secret{{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(dockerConfig)}}})
		if sent, err := url.Parse(ref.manifestURL().String()); err == nil {
			require.Equal(t, ref.manifestURL().Host, sent.Host, "the host that is checked is the one that is asked")
		}
	})
}
