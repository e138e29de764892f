// Package workdir packs a folder for a spec's workdir.
package workdir

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podmuster/muster/internal/gang/spec"
)

const (
	// maxEntries and maxUnpackedBytes let a folder that is plainly too large be refused without reading it.
	maxEntries       = 10_000
	maxUnpackedBytes = 64 << 20
	largestNamed     = 5

	advice = "List what the pods do not need in .gitignore, and put data on a volume or in the image"
)

// modified is every entry's time, so that the same files give the same spec. Zip, and so pip, knows none before 1980.
var modified = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

var errTooLarge = errors.New("too large")

type entry struct {
	name string
	fs.FileInfo
}

// folder is what a walk has found.
type folder struct {
	root    string
	entries []entry
	size    int64
}

// Pack returns the .tar.gz of a folder, without .git and what Git would ignore.
func Pack(ctx context.Context, dir string) ([]byte, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, errors.New("not a folder")
	}
	patterns, err := ignoredAbove(root)
	if err != nil {
		return nil, err
	}
	f := &folder{root: root}
	if err := f.walk(ctx, ".", patterns); err != nil {
		return nil, err
	}
	if len(f.entries) == 0 {
		return nil, errors.New("the folder is empty, or Git ignores all that is in it")
	}
	archive, err := f.archive()
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("the folder is over the limit of %d KiB compressed, or %d MiB uncompressed. Its largest files:\n%s%s",
			spec.MaxWorkdirBytes>>10, maxUnpackedBytes>>20, f.largest(), advice)
	}
	return archive, err
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) walk(ctx context.Context, dir string, patterns ignored) error {
	patterns, err := patterns.with(f.path(dir), ".gitignore")
	if err != nil {
		return err
	}
	found, err := os.ReadDir(f.path(dir))
	for i := 0; i < len(found) && err == nil; i++ {
		name := path.Join(dir, found[i].Name())
		if patterns.matches(f.path(name), found[i].IsDir()) {
			continue
		}
		if err = f.add(name, found[i]); err == nil && found[i].IsDir() {
			err = f.walk(ctx, name, patterns)
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (f *folder) add(name string, found fs.DirEntry) error {
	info, err := found.Info()
	switch {
	case err != nil:
		return err
	case len(f.entries) == maxEntries:
		top, _, _ := strings.Cut(name, "/")
		return fmt.Errorf("the folder has more than the limit of %d files, which was reached in %q. %s", maxEntries, top, advice)
	case info.Mode().IsRegular():
		f.size += info.Size()
	case info.Mode()&(fs.ModeDir|fs.ModeSymlink) == 0:
		// A socket or a pipe has no content, and Git skips it too.
		return nil
	}
	f.entries = append(f.entries, entry{name, info})
	return nil
}

// bounded ends the work as soon as the archive is too large.
type bounded struct{ data bytes.Buffer }

func (b *bounded) Write(data []byte) (int, error) {
	if b.data.Len()+len(data) > spec.MaxWorkdirBytes {
		return 0, errTooLarge
	}
	return b.data.Write(data)
}

func (f *folder) archive() ([]byte, error) {
	if f.size > maxUnpackedBytes {
		return nil, errTooLarge
	}
	var out bounded
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, each := range f.entries {
		if err := f.write(archive, each); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(archive.Close(), zipped.Close())
	return out.data.Bytes(), err
}

// write keeps of a mode only whether the file may be run, as Git does.
func (f *folder) write(archive *tar.Writer, e entry) (err error) {
	header := &tar.Header{Name: e.name, Mode: 0o755, ModTime: modified}
	switch {
	case e.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, e.name+"/"
		return archive.WriteHeader(header)
	case !e.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(f.path(e.name)); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case e.Mode()&0o100 == 0:
		header.Mode = 0o644
	}
	file, err := os.Open(f.path(e.name))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	header.Size = e.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, file, e.Size()); errors.Is(err, io.EOF) {
		return fmt.Errorf("%q changed while it was read", e.name)
	}
	return err
}

func (f *folder) largest() (list string) {
	files := slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool { return !e.Mode().IsRegular() })
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(b.Size(), a.Size()) })
	for _, file := range files[:min(len(files), largestNamed)] {
		list += fmt.Sprintf("%9d KiB  %q\n", (file.Size()+1023)>>10, file.name)
	}
	return list
}
