package muster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness/node"
)

// Folder is /shared in a test's pods, on every node. Unlike a Latch, a file in it reaches them all at once.
type Folder struct {
	t    *testing.T
	path string
}

// NewFolder is removed when the test ends.
func (u *User) NewFolder() Folder { return Folder{u.T, node.SharedFolder(u.T).HostPath.Path} }

// In mounts the folder in a group that has no other volume.
func (f Folder) In(g Group) Group {
	g.Container = "volumeMounts: [{name: shared, mountPath: /shared}], " + g.Container
	g.Pod = "volumes: [{name: shared, hostPath: {path: " + f.path + "}}], " + g.Pod
	return g
}

// Words returns those of a file, or none if it does not exist yet.
func (f Folder) Words(file string) []string {
	data, _ := os.ReadFile(filepath.Join(f.path, file))
	return strings.Fields(string(data))
}

// Touch makes a file.
func (f Folder) Touch(file string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.path, file), nil, 0o600))
}

// AwaitFile is a line of a script that waits for Touch.
func AwaitFile(file string) string { return "until [ -e /shared/" + file + " ]; do sleep 0.2; done\n" }
