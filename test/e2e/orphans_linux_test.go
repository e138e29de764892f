package e2e

import "syscall"

// noOrphans ends a child when a panic or a timeout ends the tests without their cleanup.
func noOrphans() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
