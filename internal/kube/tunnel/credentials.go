package tunnel

import (
	"crypto/tls"

	"k8s.io/client-go/rest"
)

// credentials returns the configuration that opens the port-forward, and the one whose credentials statusd sees.
func credentials(config *rest.Config, token string) (forwarding, presented *rest.Config) {
	if token == "" {
		presented = rest.CopyConfig(config)
		presented.Username, presented.Password = "", "" // statusd has no use for a password.
		return config, presented
	}
	presented = rest.AnonymousClientConfig(config)
	presented.BearerToken = token
	if anonymous(config) {
		return presented, presented
	}
	return config, presented
}

func anonymous(c *rest.Config) bool {
	return c.BearerToken == "" && c.BearerTokenFile == "" && c.Username == "" &&
		c.CertFile == "" && len(c.CertData) == 0 && c.ExecProvider == nil && c.AuthProvider == nil
}

// innerTLS is for the connection inside the port-forward. statusd's certificate there is a throwaway:
// it is the API server, whose own is verified, that vouches for the far end.
func innerTLS(presented *rest.Config) (*tls.Config, error) {
	inner := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"}}
	outer, err := rest.TLSConfigFor(presented)
	if outer != nil {
		inner.GetClientCertificate = outer.GetClientCertificate
	}
	return inner, err
}
