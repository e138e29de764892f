package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A Disk is a small file system that a test can fill.
type Disk struct {
	// Folder is on the disk, and does not exist at first.
	Folder  string
	ballast string
}

// NewDisk mounts one until the test ends, which needs root.
func NewDisk(t testing.TB, mebibytes int) *Disk {
	t.Helper()
	root := t.TempDir()
	output, err := exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm", mebibytes), "tmpfs", root).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", "--lazy", root).Run()) })
	return &Disk{Folder: filepath.Join(root, "data"), ballast: filepath.Join(root, "ballast")}
}

// Fill takes all the room that there is now. A file can still grow to the end of its last page.
func (d *Disk) Fill() error {
	file, err := os.OpenFile(d.ballast, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	for chunk := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(chunk)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

// Free undoes Fill.
func (d *Disk) Free() error { return os.Remove(d.ballast) }
