//go:build unix

package local

import (
	"os"
	"syscall"
)

// isPrivate reports whether a file is this user's, and closed to all others.
func isPrivate(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return owner == os.Geteuid() && info.Mode().Perm()&0o077 == 0
}
