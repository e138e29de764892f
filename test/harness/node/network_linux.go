package node

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNetwork opens a socket in a network namespace, where it stays whichever thread then uses it.
func inNetwork[Socket any](path string, open func() (Socket, error)) (socket Socket, err error) {
	runtime.LockOSThread()
	// The thread returns home rather than ending, which would kill the programs that it has started with Pdeathsig.
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return socket, err
	}
	defer home.Close()
	away, err := os.Open(path)
	if err != nil {
		return socket, err
	}
	defer away.Close()
	if err := unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err != nil {
		return socket, err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err) // Other tests would run on this thread, in the wrong network.
		}
	}()
	return open()
}
