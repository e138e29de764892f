// Command release builds every file of a release, from the checkout's root. It publishes nothing.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const home = "https://github.com/podmuster/muster"

var (
	// These are the versions that Go, Helm, krew and pip all take, and put in the same order.
	versionForm = regexp.MustCompile(`^v(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-(alpha|beta|rc)\.(0|[1-9]\d*))?$`)
	supported   = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
)

type release struct {
	version, image, url, output string
	platforms                   []string
	helm, python                string
	trim                        bool
}

func main() {
	log.SetFlags(0)
	r, err := parse(os.Args[1:])
	if err == nil {
		err = r.build()
	}
	if err != nil {
		log.Fatal("release: ", err)
	}
	fmt.Println(r.output)
}

func parse(args []string) (r release, _ error) {
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	flags.StringVar(&r.version, "version", "", "such as v1.2.3 or v1.2.3-rc.1")
	flags.StringVar(&r.image, "image", "muster.invalid/muster", "the image's name, with no tag")
	flags.StringVar(&r.url, "url", home+"/releases/download", "where the files will be, in a folder named after the version")
	flags.StringVar(&r.output, "o", "bin/release", "write into a folder of this one, named after the version")
	flags.StringVar(&r.helm, "helm", "helm", "the Helm program")
	flags.StringVar(&r.python, "python", "python3", "a Python that has hatchling")
	flags.BoolVar(&r.trim, "trimpath", true, "keep local paths out of the programs; false shares Go's cache with other builds")
	platforms := flags.String("platforms", strings.Join(supported, ","), "platforms, separated by commas")
	if err := flags.Parse(args); err != nil {
		return r, err
	}
	if !versionForm.MatchString(r.version) {
		return r, fmt.Errorf("VERSION is %q, and must be such as v1.2.3 or v1.2.3-rc.1", r.version)
	}
	r.image += ":" + r.version
	if _, err := name.NewTag(r.image, name.StrictValidation); err != nil {
		return r, fmt.Errorf("IMAGE must be REGISTRY/NAME, with no tag: %w", err)
	}
	r.platforms = slices.Compact(slices.Sorted(strings.SplitSeq(*platforms, ",")))
	for _, platform := range r.platforms {
		if !slices.Contains(supported, platform) {
			return r, fmt.Errorf("platform %q is not one of %s", platform, strings.Join(supported, ", "))
		}
	}
	if len(r.imagePlatforms()) == 0 {
		return r, errors.New("the image needs a Linux platform")
	}
	r.url, r.output = strings.TrimSuffix(r.url, "/")+"/"+r.version, filepath.Join(r.output, r.version)
	return r, nil
}

// build works in a scratch folder, so that a release is whole or absent.
func (r release) build() error {
	if _, err := os.Stat(r.output); err == nil {
		return fmt.Errorf("%s exists; remove it to build that version again", r.output)
	}
	if err := os.MkdirAll(filepath.Dir(r.output), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(r.output), ".unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if scratch, err = filepath.Abs(scratch); err != nil {
		return err
	}
	files := filepath.Join(scratch, "files")
	if err := os.Mkdir(files, 0o755); err != nil {
		return err
	}
	// The quick ones come first, so that they fail early.
	for _, write := range []func(folder string) error{r.writeChart, r.writeWheel, r.writeArchives, r.writeImage, writeChecksums} {
		if err := write(files); err != nil {
			return err
		}
	}
	return os.Rename(files, r.output)
}
