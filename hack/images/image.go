package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is numeric, so that the kubelet can tell that it is not root.
const user = "65532:65532"

// addImage puts no time into the image, so the same program gives the same digest.
func addImage(index v1.ImageIndex, platform v1.Platform, program []byte) (v1.ImageIndex, error) {
	var packed bytes.Buffer
	files, folder := tar.NewWriter(&packed), &fstest.MapFile{Mode: fs.ModeDir | 0o755}
	if err := errors.Join(files.AddFS(fstest.MapFS{
		"etc": folder, "etc/ssl": folder, "etc/ssl/certs": folder,
		"etc/ssl/certs/ca-certificates.crt": {Mode: 0o644, Data: certificates()},
		"musterd":                           {Mode: 0o755, Data: program},
	}), files.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{
			OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{User: user, Entrypoint: []string{"/musterd"}},
		})
	if err != nil {
		return nil, err
	}
	image, err = mutate.AppendLayers(image, layer)
	return mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}}), err
}

// certificates are Mozilla's, as go.mod pins them. The build machine's may include its owner's private roots.
func certificates() []byte {
	var all []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}
