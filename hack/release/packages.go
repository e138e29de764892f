package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// number is the version as Helm and pip write it.
func (r release) number() string { return strings.TrimPrefix(r.version, "v") }

func (r release) imagePlatforms() []string {
	return slices.DeleteFunc(slices.Clone(r.platforms), func(platform string) bool { return !strings.HasPrefix(platform, "linux/") })
}

func (r release) writeImage(folder string) error {
	return run(".", "go", "run", "./hack/images", "-version", r.version, "-image", r.image, fmt.Sprint("-trimpath=", r.trim),
		"-platforms", strings.Join(r.imagePlatforms(), ","), "-o", filepath.Join(folder, "muster_"+r.number()+"_image.tar"))
}

// writeChart writes the CRD too, which is installed apart from the chart.
func (r release) writeChart(folder string) error {
	if err := os.CopyFS(folder, os.DirFS("deploy/crds")); err != nil {
		return err
	}
	return withStampedCopy("deploy/chart", "values.yaml", "image: muster.invalid/muster:dev", "image: "+r.image, func(chart string) error {
		return run(".", r.helm, "package", chart, "--version", r.number(), "--app-version", r.version, "--destination", folder)
	})
}

func (r release) writeWheel(folder string) error {
	return withStampedCopy("clients/python", "pyproject.toml", `"0.0.0.dev0"`, `"`+r.number()+`"`, func(project string) error {
		return run(project, r.python, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder)
	})
}

// withStampedCopy passes on a copy of a folder with one text replaced, so that the checkout stays as it is.
func withStampedCopy(source, file, placeholder, stamp string, use func(folder string) error) error {
	data, err := os.ReadFile(filepath.Join(source, file))
	if err != nil {
		return err
	}
	if bytes.Count(data, []byte(placeholder)) != 1 {
		return fmt.Errorf("%s/%s must hold %s once", source, file, placeholder)
	}
	scratch, err := os.MkdirTemp("", "muster-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, os.DirFS(source)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, file), bytes.Replace(data, []byte(placeholder), []byte(stamp), 1), 0o644); err != nil {
		return err
	}
	return use(scratch)
}

func run(folder, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir = folder
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
