package main

import (
	"archive/tar"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeArchive writes an OCI layout as a tar file, under the name that containerd gives it on import.
func writeArchive(file string, tag name.Tag, index v1.ImageIndex) error {
	scratch, err := os.MkdirTemp("", "muster-layout")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dir, err := layout.Write(scratch, empty.Index)
	if err != nil {
		return err
	}
	if err := dir.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name": tag.String(), "org.opencontainers.image.ref.name": tag.TagStr(),
	})); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	return errors.Join(archive.AddFS(os.DirFS(scratch)), archive.Close(), out.Close())
}
