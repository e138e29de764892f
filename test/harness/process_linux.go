package harness

import "syscall"

// diesWithParent leaves no process behind when the test is interrupted or times out.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
