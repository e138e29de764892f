// Package program compiles Muster's programs as they are shipped.
package program

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const module = "github.com/podmuster/muster"

// Build returns a static program of cmd/, which reports a version unless that is empty.
// With trim it holds no local path, and shares nothing in Go's cache with other builds.
func Build(name, system, architecture, version string, trim bool) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "muster-program")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, name)
	build := exec.Command("go", "build", fmt.Sprint("-trimpath=", trim),
		"-ldflags=-s -w -X "+module+"/internal/version.stamped="+version, "-o", output, module+"/cmd/"+name)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("compile %s for %s/%s: %w", name, system, architecture, err)
	}
	return os.ReadFile(output)
}
