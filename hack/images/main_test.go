package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachPlatformPullsItsOwnProgram(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/muster:test")
	require.NoError(t, err)
	platforms, err := parsePlatforms("linux/amd64,linux/arm64")
	require.NoError(t, err)
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		index, err = addImage(index, platform, []byte(platform.Architecture))
		require.NoError(t, err)
	}
	require.NoError(t, deliver(index, tag, "", true))

	for _, platform := range platforms {
		image, err := remote.Image(tag, remote.WithPlatform(platform))
		require.NoError(t, err)
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, platform.Architecture, config.Architecture)
		assert.Equal(t, "65532:65532", config.Config.User)
		files := filesOf(t, image)
		assert.Equal(t, platform.Architecture, string(files["musterd"]))
		assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]))
	}
}

func TestBadArgumentsAreRefusedBeforeCompiling(t *testing.T) {
	file := filepath.Join(t.TempDir(), "image.tar")
	assert.ErrorContains(t, run(nil), "-o FILE or -push")
	assert.ErrorContains(t, run([]string{"-o", file, "-image", "muster"}), "REGISTRY/NAME:TAG")
	assert.ErrorContains(t, run([]string{"-o", file, "-platforms", "amd64"}), `"amd64"`)
}

func filesOf(t *testing.T, image v1.Image) map[string][]byte {
	content := mutate.Extract(image)
	defer content.Close()
	files := map[string][]byte{}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		files[header.Name], err = io.ReadAll(archive)
		require.NoError(t, err)
	}
}
