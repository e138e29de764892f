package spec

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// workdir reads only the first entry, so that a small archive of huge files costs nothing here.
func (c *checker) workdir(archive []byte) {
	if len(archive) == 0 {
		return
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err == nil {
		_, err = tar.NewReader(io.LimitReader(unzipped, MaxWorkdirBytes)).Next()
	}
	if err != nil && (unzipped == nil || !errors.Is(err, io.EOF)) {
		c.add("spec.workdir", "must be a .tar.gz: %v", err)
	}
}
