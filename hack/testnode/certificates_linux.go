package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// writeCertificates makes an authority, one certificate for every server and one for every client.
// Workers have the main node's.
func (n node) writeCertificates() (err error) {
	if n.isWorker() {
		for _, file := range []string{"ca.crt", "server.crt", "server.key", "admin.crt", "admin.key"} {
			err = errors.Join(err, os.Link(n.main().state(file), n.state(file)))
		}
		return err
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: n.hostname() + " authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caKey, err := n.issue("ca", ca, ca, nil)
	if err != nil {
		return err
	}
	_, serverErr := n.issue("server", &x509.Certificate{
		Subject:     pkix.Name{CommonName: n.hostname()},
		DNSNames:    []string{n.hostname(), "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(mainIP), net.ParseIP(apiServiceIP)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	_, adminErr := n.issue("admin", &x509.Certificate{
		Subject:     pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca, caKey)
	return errors.Join(serverErr, adminErr)
}

// issue writes NAME.crt and NAME.key. Without a signer, the certificate signs itself.
func (n node) issue(name string, cert, issuer *x509.Certificate, signer *ecdsa.PrivateKey) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if signer == nil {
		signer = key
	}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	certDER, err := x509.CreateCertificate(rand.Reader, cert, issuer, key.Public(), signer)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, errors.Join(err,
		os.WriteFile(n.state(name+".crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(n.state(name+".key"), keyPEM, 0o600),
	)
}
