package auth

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// The API server publishes its --client-ca-file here.
	authorityConfigMap = "extension-apiserver-authentication"
	// The ConfigMap also has requestheader-client-ca-file, which vouches for proxies, not users.
	authorityKey = "client-ca-file"

	authenticatedGroup = "system:authenticated"
)

// certificate reads a chain as the API server does. The TLS handshake has shown that the caller holds its key.
func (r *Reviewer) certificate(chain []*x509.Certificate) credential {
	key := "certificate "
	for _, link := range chain {
		key = "certificate " + digest(append([]byte(key), link.Raw...))
	}
	return credential{key: key, review: func(ctx context.Context) (identity, error) {
		roots, err := r.authority.get(ctx, authorityKey, r.readAuthority)
		if err != nil {
			return identity{}, err
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, link := range chain[1:] {
			options.Intermediates.AddCert(link)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return refused("Kubernetes' client CA does not vouch for the certificate: %v", err), nil
		}
		subject := chain[0].Subject
		if subject.CommonName == "" {
			return refused("the client certificate names no user"), nil
		}
		return accepted(authenticationv1.UserInfo{
			Username: subject.CommonName, Groups: append(slices.Clone(subject.Organization), authenticatedGroup),
		}), nil
	}}
}

// readAuthority gives an empty pool if Kubernetes takes no certificates. A nil one would trust the system's roots.
func (r *Reviewer) readAuthority(ctx context.Context) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	published, err := r.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, authorityConfigMap, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("read Kubernetes' client CA: %w", err)
	default:
		roots.AppendCertsFromPEM([]byte(published.Data[authorityKey]))
	}
	return roots, nil
}
