package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/podmuster/muster/hack/program"
)

// writeArchives writes the command line for each platform, and the krew manifest that leads to them.
func (r release) writeArchives(folder string) error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	var platforms []any
	for _, platform := range r.platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		built, err := program.Build("muster", system, architecture, r.version, r.trim)
		if err != nil {
			return err
		}
		archive, err := pack(fstest.MapFS{"muster": {Mode: 0o755, Data: built}, "README.md": {Mode: 0o644, Data: readme}})
		if err != nil {
			return err
		}
		name := fmt.Sprintf("muster_%s_%s_%s.tar.gz", r.number(), system, architecture)
		if err := os.WriteFile(filepath.Join(folder, name), archive, 0o644); err != nil {
			return err
		}
		platforms = append(platforms, map[string]any{
			"selector": map[string]any{"matchLabels": map[string]string{"os": system, "arch": architecture}},
			"uri":      r.url + "/" + name, "sha256": fmt.Sprintf("%x", sha256.Sum256(archive)), "bin": "muster",
		})
	}
	manifest, err := yaml.Marshal(map[string]any{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin", "metadata": map[string]string{"name": "muster"},
		"spec": map[string]any{
			"version": r.version, "homepage": home, "platforms": platforms,
			"shortDescription": "Launch gangs of pods, and see why they are not up",
		},
	})
	if err != nil {
		return err
	}
	// krew wants the file to have the plugin's name.
	return os.WriteFile(filepath.Join(folder, "muster.yaml"), manifest, 0o644)
}

// pack puts no time or owner into the archive, so the same files give the same checksum.
func pack(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func writeChecksums(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return os.WriteFile(filepath.Join(folder, "checksums.txt"), sums, 0o644)
}
