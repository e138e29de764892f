package broker

import (
	"crypto/tls"
	"crypto/x509"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhenAServerDoesNotWaitForItsPeers(t *testing.T) {
	var (
		plain     = tls.RecordHeaderError{}
		otherCA   = &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}
		wrongName = &tls.CertificateVerificationError{Err: x509.HostnameError{}}
		down      = syscall.ECONNREFUSED
	)
	// The last of each three is the server's handshake with itself.
	for name, tc := range map[string]struct {
		handshakes []error
		want       bool
	}{
		"the others have no TLS":      {[]error{plain, plain, nil}, true},
		"the others have another CA":  {[]error{otherCA, otherCA, nil}, true},
		"one has no TLS, one is down": {[]error{plain, down, nil}, true},
		"one is left without TLS":     {[]error{plain, nil, nil}, true},
		"all are alike":               {[]error{nil, nil, nil}, false},
		"the others are down":         {[]error{down, down, nil}, false},
		"its own name is wrong":       {[]error{plain, plain, wrongName}, false},
		"its own CA is wrong":         {[]error{otherCA, otherCA, otherCA}, false},
		"it has no routes":            {nil, false},
	} {
		assert.Equal(t, tc.want, isChangingTLS(tc.handshakes), name)
	}
}
