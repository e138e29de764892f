package harness

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/transport"

	"github.com/podmuster/muster/internal/local"
)

// Token opens every server that a test starts as a program, because [Main] exports it as MUSTER_TOKEN.
var Token = local.NewToken()

// WithToken returns a client that presents [Token].
func WithToken(base http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport.NewBearerAuthRoundTripper(Token, base)}
}

// exportToken also keeps the servers' records out of the developer's own config folder.
func exportToken(configFolder string) error {
	// Go's settings are in the same folder, and the tests build programs.
	if own, err := os.UserConfigDir(); err == nil && os.Getenv("GOENV") == "" {
		if err := os.Setenv("GOENV", filepath.Join(own, "go", "env")); err != nil {
			return err
		}
	}
	return errors.Join(os.Setenv("XDG_CONFIG_HOME", configFolder), os.Setenv(local.TokenVariable, Token))
}

// NewHome makes this process a user who has run no server and has no token, until the test ends.
func NewHome(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv(local.TokenVariable, "")
}
