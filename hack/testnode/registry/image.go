package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime"
)

const (
	nativeArch  = runtime.GOARCH
	foreignArch = "mips64le"

	indexType    = "application/vnd.oci.image.index.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.oci.image.config.v1+json"
	layerType    = "application/vnd.oci.image.layer.v1.tar+gzip"
)

// The OCI documents are written out here so that the node builds from the standard library alone,
// and can install its programs while the project's dependencies are still compiling.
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

func newImage(repo, arch string, base layer, config object) *image {
	own := newLayer(file("image-name", 0o644, []byte(repo+"\n")))
	img := &image{blobs: map[string]blob{}, ownLayer: digest(own.compressed)}
	manifest := img.addJSON(manifestType, object{
		"schemaVersion": 2,
		"mediaType":     manifestType,
		"config": img.addJSON(configType, object{
			"os": "linux", "architecture": arch, "config": config,
			"rootfs": object{"type": "layers", "diff_ids": []string{base.diffID, own.diffID}},
		}),
		"layers": []object{img.add(layerType, base.compressed), img.add(layerType, own.compressed)},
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

type layer struct {
	compressed []byte
	diffID     string
}

type entry struct {
	header tar.Header
	data   []byte
}

func file(name string, mode int64, data []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(data))}, data}
}

func directory(name string, mode int64) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func busyboxLayer(busybox []byte, applets []string) layer {
	entries := []entry{
		directory("bin", 0o755), directory("etc", 0o755), directory("root", 0o700), directory("tmp", 0o1777),
		file("bin/busybox", 0o755, busybox),
		file("etc/passwd", 0o644, []byte("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")),
	}
	for _, applet := range applets {
		if applet != "busybox" {
			entries = append(entries, entry{header: tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"}})
		}
	}
	return newLayer(entries...)
}

// sleepLayer relies on busybox being whichever applet it is called as.
func sleepLayer(busybox []byte) layer {
	return newLayer(directory("bin", 0o755), file("bin/sleep", 0o755, busybox))
}

func newLayer(entries ...entry) layer {
	var plain, compressed bytes.Buffer
	archive := tar.NewWriter(&plain)
	for _, e := range entries {
		must(archive.WriteHeader(&e.header))
		_, err := archive.Write(e.data)
		must(err)
	}
	must(archive.Close())
	zip := gzip.NewWriter(&compressed)
	_, err := zip.Write(plain.Bytes())
	must(err)
	must(zip.Close())
	return layer{compressed.Bytes(), digest(plain.Bytes())}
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
