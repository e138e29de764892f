package broker

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// oneSecret lets a rival write first, if there is one.
type oneSecret struct {
	typedcorev1.SecretInterface
	data, rival map[string][]byte
}

func (s *oneSecret) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return (&corev1.Secret{Data: s.data}).DeepCopy(), nil
}

func (s *oneSecret) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	if s.rival != nil {
		s.data, s.rival = s.rival, nil
		return nil, apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, errors.New("it has changed"))
	}
	s.data = secret.Data
	return secret, nil
}

func TestAPasswordIsMadeOnce(t *testing.T) {
	secrets := &oneSecret{}
	require.NoError(t, ensurePassword(t.Context(), secrets, "user"))
	first := string(secrets.data[passwordKey])
	assert.Regexp(t, `^[a-z][A-Z2-7]{26}$`, first)
	require.NoError(t, ensurePassword(t.Context(), secrets, "user"))
	assert.Equal(t, first, string(secrets.data[passwordKey]))
}

func TestTheFirstPasswordWinsARace(t *testing.T) {
	secrets := &oneSecret{rival: map[string][]byte{passwordKey: []byte("theirs")}}
	require.NoError(t, ensurePassword(t.Context(), secrets, "user"))
	assert.Equal(t, "theirs", string(secrets.data[passwordKey]))
}
