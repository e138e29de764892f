// Package auth asks Kubernetes who a caller is and what they may do.
package auth

import (
	"crypto/x509"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/internal/kube"
)

// DefaultTTL is how long an answer is reused, and so how long a revoked token or right may still work.
const DefaultTTL = 10 * time.Second

const (
	identitiesKept = 4096
	// decisionsKept allows for users who list across thousands of namespaces.
	decisionsKept = 65536
)

// ErrUnauthenticated marks credentials that are missing or are not accepted.
// Any other error of this package means that Kubernetes gave no answer.
var ErrUnauthenticated = errors.New("not authenticated")

// Reviewer answers from Kubernetes, and remembers the answers briefly.
type Reviewer struct {
	// Anyone can cause token reviews, so they have a rate limit of their own.
	tokens, client kubernetes.Interface

	identities *memo[identity]
	decisions  *memo[bool]
	authority  *memo[*x509.CertPool]
}

// NewReviewer returns a reviewer that reuses each answer for ttl.
func NewReviewer(config *rest.Config, service string, ttl time.Duration) (*Reviewer, error) {
	tokens, err := kube.NewClient(config, service)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config, service)
	if err != nil {
		return nil, err
	}
	return &Reviewer{
		tokens: tokens, client: client,
		identities: newMemo[identity](identitiesKept, ttl),
		decisions:  newMemo[bool](decisionsKept, ttl),
		authority:  newMemo[*x509.CertPool](1, ttl),
	}, nil
}
