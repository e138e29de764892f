package registry

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// These tests only read names, so Docker Hub's are safe in them.

func TestParseReference(t *testing.T) {
	for image, want := range map[string]string{
		"app":                      "registry-1.docker.io/v2/library/app/manifests/latest",
		"app.invalid:5000":         "registry-1.docker.io/v2/library/app.invalid/manifests/5000",
		"team/app:1":               "registry-1.docker.io/v2/team/app/manifests/1",
		"index.docker.io/app":      "registry-1.docker.io/v2/library/app/manifests/latest",
		"docker.io/app:1":          "registry-1.docker.io/v2/library/app/manifests/1",
		"localhost/a":              "localhost/v2/a/manifests/latest",
		"[::1]:5000/a__b/c--d:V_1": "[::1]:5000/v2/a__b/c--d/manifests/V_1",
		"Registry.invalid/app":     "registry.invalid/v2/app/manifests/latest",
	} {
		ref, err := parseReference(image)
		require.NoError(t, err, image)
		assert.Equal(t, "https://"+want, ref.manifestURL().String())
	}
	for _, image := range []string{
		"", " app", "App", "app:", "app:-1", "app@sha256:ab", "app@", "a.invalid/", "a.invalid/../b", "a.invalid/b?c", "https://a.invalid/b",
		"a.invalid:x/b", "a.invalid/" + strings.Repeat("b", 256), strings.Repeat("ab", 32), "a_b.invalid/c",
	} {
		_, err := parseReference(image)
		assert.ErrorIs(t, err, errInvalidName, image)
	}
}

func TestSkips(t *testing.T) {
	r, err := New(Config{
		Skip:  []string{"Node.invalid", "*.lab.invalid", "127.0.0.1:5000", "[::1]", "tls.invalid:443"},
		Allow: []string{"*.invalid", "127.0.0.1", "index.docker.io"},
	})
	require.NoError(t, err)
	for want, images := range map[string][]string{
		"":                                       {remote, "lab.invalid/a", "slab.invalid/a", "127.0.0.1:5001/a", "tls.invalid:5000/a", "app", "not a name"},
		"it has a digest":                        {remote + "@" + someDigest, remote + "@sha512:" + strings.Repeat("0", 128), "node.invalid/a@" + someDigest},
		"its registry is in --skip-resolving":    {"node.invalid/a", "node.invalid:5000/a", "a.b.lab.invalid/a", "127.0.0.1:5000/a", "[::1]:1/a", "tls.invalid/a"},
		"its registry is not in --resolve-allow": {"localhost/a", "127.0.0.2/a"},
	} {
		for _, image := range images {
			assert.Equal(t, want, r.Skips(image), image)
		}
	}
	assert.True(t, r.allow.match(&url.URL{Scheme: "https", Host: hubAuth}))
}

func TestBadSettings(t *testing.T) {
	for _, text := range []string{
		"", "*", "*.", "a.*.invalid", "https://a.invalid", "a.invalid/team", "a.invalid:0", "a.invalid:70000",
		"10.0.0.0/8", "::1", "[:]", "*.127.0.0.1", "me:" + password + "@a.invalid",
	} {
		_, err := New(Config{Allow: []string{text}})
		require.ErrorContains(t, err, "--resolve-allow", text)
		assert.NotContains(t, err.Error(), password)
		_, err = New(Config{Skip: []string{text}})
		assert.ErrorContains(t, err, "--skip-resolving", text)
	}
	_, err := New(Config{Timeout: -1})
	assert.ErrorContains(t, err, "--resolve-timeout")
}

func TestKeysOfPullSecrets(t *testing.T) {
	for _, tt := range []struct {
		key, image string
		want       bool
	}{
		{"registry.invalid", remote, true},
		{"http://registry.invalid/", remote, true},
		{"https://registry.invalid/v2/", remote, true},
		{"registry.invalid/v1/team", remote, true},
		{"registry.invalid/other", remote, false},
		{"reg*.invalid", remote, true},
		{"*.invalid", "a.b.invalid/app", false},
		{"registry.invalid:5000", remote, false},
		{"registry.invalid", "registry.invalid:5000/app", false},
		{"*.invalid:5000", "registry.invalid:5000/app", true},
		{"https://index.docker.io/v1/", "app", true},
		{"registry-1.docker.io", "docker.io/team/app", true},
		{"docker.io", remote, false},
	} {
		ref, err := parseReference(tt.image)
		require.NoError(t, err)
		assert.Equal(t, tt.want, len(credentialsFor(ref, []*corev1.Secret{secretFor(tt.key, "me", password)})) == 1, "%+v", tt)
	}
}

func TestOrderOfCredentials(t *testing.T) {
	ref, err := parseReference(remote)
	require.NoError(t, err)
	opaque := secretFor("registry.invalid", "opaque", "p")
	opaque.Type = corev1.SecretTypeOpaque
	assert.Equal(t, []credential{{"path", "p"}, {"host", "p"}, {"old", "p:q"}, {"glob", "p"}}, credentialsFor(ref, []*corev1.Secret{
		secretFor("*.invalid", "glob", "p"), secretFor("registry.invalid", "host", "p"), secretFor("registry.invalid", "host", "p"),
		nil, opaque, {Type: corev1.SecretTypeDockerConfigJson},
		{Type: corev1.SecretTypeDockercfg, Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"registry.invalid":{"username":"x","auth":"b2xkOnA6cQ=="}}`)}},
		secretFor("registry.invalid/team", "path", "p"),
	}))
}
