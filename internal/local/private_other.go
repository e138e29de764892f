//go:build !unix

package local

import "os"

// isPrivate cannot tell here, so no record is written or trusted, and a client must name its server.
func isPrivate(*os.File) bool { return false }
