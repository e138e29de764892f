package httpserver

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
)

func newTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
}

// TLSFromFiles serves the certificate that the files hold when a client connects.
func TLSFromFiles(certFile, keyFile string, logger *zap.Logger) (*tls.Config, error) {
	pair := &keyPair{certFile: certFile, keyFile: keyFile}
	if _, err := pair.load(); err != nil {
		return nil, fmt.Errorf("read the TLS certificate and key: %w", err)
	}
	config := newTLS()
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := pair.load()
		if err != nil {
			// The two files may be halfway through a renewal.
			logger.Warn("cannot read the new TLS certificate; keeping the old one", zap.Error(err))
		}
		return certificate, nil
	}
	return config, nil
}

// keyPair compares contents, which costs little beside a handshake and sees through a Secret volume's links.
type keyPair struct {
	certFile, keyFile string

	mu          sync.Mutex
	cert, key   []byte
	certificate *tls.Certificate
}

// load returns the last good certificate, and an error once for each bad state of the files.
func (p *keyPair) load() (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cert, certErr := os.ReadFile(p.certFile)
	key, keyErr := os.ReadFile(p.keyFile)
	if p.certificate != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return p.certificate, nil
	}
	p.cert, p.key = cert, key
	if err := errors.Join(certErr, keyErr); err != nil {
		return p.certificate, err
	}
	certificate, err := tls.X509KeyPair(cert, key)
	if err == nil {
		p.certificate = &certificate
	}
	return p.certificate, err
}

// TunnelTLS is for a listener that only a port-forward reaches. The API server vouches for that path,
// so the server's certificate is a throwaway; TLS is there to let a client prove that it holds its own.
// The handler must verify the client's.
func TunnelTLS() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "muster tunnel"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	config := newTLS()
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}
	config.ClientAuth, config.MinVersion = tls.RequestClientCert, tls.VersionTLS13
	return config, nil
}
