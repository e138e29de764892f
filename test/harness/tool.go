package harness

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Tool returns the path of a program that "make test" installs, such as "PYTHON".
// Without it the test is skipped, or fails if CI is set.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := os.Getenv("MUSTER_TEST_" + name)
	if path == "" {
		require.Empty(t, os.Getenv("CI"), "MUSTER_TEST_%s is not set", name)
		t.Skipf(`this test needs MUSTER_TEST_%s, which "make test" sets`, name)
	}
	return path
}
