package local

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"
)

// Kubernetes identifies a Kubernetes cluster by what a kubeconfig says, so that finding a server costs no call.
// The names of contexts play no part: they are the user's own, and two kubeconfigs often use the same.
type Kubernetes struct {
	// Server is the API server's URL.
	Server string `json:"server,omitempty"`
	// Authority is the SHA-256 of its CA's certificates, if the kubeconfig has them. It tells apart clusters
	// that have one URL, as those behind SSH tunnels or in private networks may.
	Authority string `json:"authority,omitempty"`
}

// KubernetesOf identifies the cluster that a configuration leads to.
func KubernetesOf(config *rest.Config) (Kubernetes, error) {
	certificates := config.CAData
	if len(certificates) == 0 && config.CAFile != "" {
		var err error
		certificates, err = os.ReadFile(config.CAFile)
		if err != nil {
			return Kubernetes{}, fmt.Errorf("read the kubeconfig's certificate authority: %w", err)
		}
	}
	k := Kubernetes{Server: strings.TrimRight(config.Host, "/")}
	if len(certificates) > 0 {
		k.Authority = fmt.Sprintf("%x", sha256.Sum256(bytes.TrimSpace(certificates)))
	}
	return k, nil
}

// Is reports whether both are the same cluster.
func (k Kubernetes) Is(other Kubernetes) bool {
	if k.Server != other.Server {
		return false
	}
	bothHaveAuthorities := k.Authority != "" && other.Authority != ""
	return !bothHaveAuthorities || k.Authority == other.Authority
}
