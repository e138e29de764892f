//go:build !linux

package harness

import "syscall"

// The node needs Linux, so elsewhere the package only has to compile.
func diesWithParent() *syscall.SysProcAttr { return nil }
