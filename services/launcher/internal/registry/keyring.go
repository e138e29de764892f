package registry

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// credential is anonymous when it is empty.
type credential struct{ username, password string }

// entry is what a Docker config holds for one key.
type entry struct{ Username, Password, Auth string }

// credentialsFor returns those that match an image, in the kubelet's order: by key from the last,
// which puts a longer path first and a glob last, and then by Secret.
func credentialsFor(ref reference, secrets []*corev1.Secret) []credential {
	byKey := map[string][]credential{}
	for _, secret := range secrets {
		entries := entriesOf(secret)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			scope, valid := scopeOf(key)
			if c, ok := entries[key].credential(); ok && valid && covers(scope, ref) {
				byKey[scope.Host+scope.Path] = append(byKey[scope.Host+scope.Path], c)
			}
		}
	}
	var found []credential
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(byKey))) {
		for _, c := range byKey[key] {
			if !slices.Contains(found, c) {
				found = append(found, c)
			}
		}
	}
	return found
}

// entriesOf finds none in a Secret of another type, or in one that it cannot read.
func entriesOf(secret *corev1.Secret) map[string]entry {
	var config struct{ Auths map[string]entry }
	switch {
	case secret == nil:
	case secret.Type == corev1.SecretTypeDockerConfigJson:
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	case secret.Type == corev1.SecretTypeDockercfg:
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	}
	return config.Auths
}

func (e entry) credential() (credential, bool) {
	if e.Auth == "" {
		return credential{e.Username, e.Password}, true
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(e.Auth), "="))
	username, password, ok := strings.Cut(string(decoded), ":")
	return credential{username, password}, ok && err == nil
}

// scopeOf reduces a key to a host and the start of a repository's name.
func scopeOf(key string) (*url.URL, bool) {
	u, err := url.Parse("https://" + strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"))
	if err != nil {
		return nil, false
	}
	if strings.HasPrefix(u.Path, "/v1/") || strings.HasPrefix(u.Path, "/v2/") {
		u.Path = u.Path[len("/v1"):]
	}
	if u.Path == "/" {
		u.Path = ""
	}
	u.Host = canonical(u.Host)
	return u, true
}

// covers lets a glob stand for one label, or a part of one. Ports must be written alike.
func covers(scope *url.URL, ref reference) bool {
	image := url.URL{Host: ref.host}
	return scope.Port() == image.Port() && strings.HasPrefix("/"+ref.repository, scope.Path) &&
		slices.EqualFunc(strings.Split(scope.Hostname(), "."), strings.Split(image.Hostname(), "."), func(glob, label string) bool {
			matched, _ := path.Match(glob, label)
			return matched
		})
}
