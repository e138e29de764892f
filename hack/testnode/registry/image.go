package registry

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"testing/fstest"
)

const (
	nativeArch  = runtime.GOARCH
	foreignArch = "mips64le"

	indexType    = "application/vnd.oci.image.index.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.oci.image.config.v1+json"
	layerType    = "application/vnd.oci.image.layer.v1.tar"
)

type object = map[string]any

// Both commands stop at once when asked, so that no test waits out a grace period.
var (
	idleInShell = object{"Env": []string{"PATH=/bin"}, "Cmd": []string{"sh", "-c", "trap exit TERM; sleep 365d & wait"}}
	idleInSleep = object{"Env": []string{"PATH=/bin"}, "Cmd": []string{"sleep", "365d"}, "StopSignal": "SIGKILL"}
)

type blob struct {
	mediaType string
	data      []byte
}

type image struct {
	blobs map[string]blob // by digest
	index string
	// ownLayer is in no other image, so the first pull always has to fetch it.
	ownLayer string
}

func newImage(repo, arch string, base []byte, config object) *image {
	own := newLayer(fstest.MapFS{"image-name": {Mode: 0o644, Data: []byte(repo + "\n")}})
	img := &image{blobs: map[string]blob{}, ownLayer: digest(own)}
	manifest := img.addJSON(manifestType, object{
		"schemaVersion": 2,
		"mediaType":     manifestType,
		"config": img.addJSON(configType, object{
			"os": "linux", "architecture": arch, "config": config,
			"rootfs": object{"type": "layers", "diff_ids": []string{digest(base), digest(own)}},
		}),
		"layers": []object{img.add(layerType, base), img.add(layerType, own)},
	})
	manifest["platform"] = object{"os": "linux", "architecture": arch}
	index := img.addJSON(indexType, object{"schemaVersion": 2, "mediaType": indexType, "manifests": []object{manifest}})
	img.index = index["digest"].(string)
	return img
}

// add stores a blob and returns its descriptor.
func (img *image) add(mediaType string, data []byte) object {
	sum := digest(data)
	img.blobs[sum] = blob{mediaType, data}
	return object{"mediaType": mediaType, "digest": sum, "size": len(data)}
}

func (img *image) addJSON(mediaType string, document object) object {
	data, err := json.Marshal(document)
	must(err)
	return img.add(mediaType, data)
}

func busyboxLayer(busybox []byte, applets []string) []byte {
	files := fstest.MapFS{
		"bin": {Mode: fs.ModeDir | 0o755}, "etc": {Mode: fs.ModeDir | 0o755},
		"root": {Mode: fs.ModeDir | 0o700}, "tmp": {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		"etc/passwd": {Mode: 0o644, Data: []byte("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")},
	}
	for _, applet := range applets {
		files["bin/"+applet] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("busybox")}
	}
	files["bin/busybox"] = &fstest.MapFile{Mode: 0o755, Data: busybox}
	return newLayer(files)
}

// sleepLayer relies on busybox being whichever applet it is called as.
func sleepLayer(busybox []byte) []byte {
	return newLayer(fstest.MapFS{"bin/sleep": {Mode: 0o755, Data: busybox}})
}

func newLayer(files fs.FS) []byte {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	must(errors.Join(archive.AddFS(files), archive.Close()))
	return layer.Bytes()
}

func digest(data []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}

// must is for encoding into memory, which only a bug can make fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
