package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// cgroupsFile is written before the cgroups are made, so that any later process can remove them.
	cgroupsFile = "cgroups"
)

// A cgroup is the node's directory in one hierarchy.
type cgroup struct {
	Dir string
	// Controllers names a v1 hierarchy as the kernel does ("cpu,cpuacct", "name=systemd"). It is empty for v2.
	Controllers string
}

// planCgroups places the node's cgroups, given this process's /proc/self/cgroup and /proc/self/mountinfo.
//
// With v1 they go below the caller's, whose limits then hold for the pods too. With v2 a cgroup
// that has processes cannot hand controllers to children, so the node's goes directly below the root.
func planCgroups(name, membership, mountinfo string) ([]cgroup, error) {
	var plan []cgroup
	for mount := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(mount, " - ")
		place, filesystem := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(filesystem) < 3 {
			continue
		}
		root, point, kind, options := place[3], place[4], filesystem[0], strings.Split(filesystem[2], ",")
		if kind == "cgroup2" && point == cgroupRoot {
			return []cgroup{{Dir: filepath.Join(cgroupRoot, name)}}, nil
		}
		if kind != "cgroup" || filepath.Dir(point) != cgroupRoot {
			continue
		}
		for line := range strings.Lines(membership) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(fields) == 3 && slices.Contains(options, strings.Split(fields[1], ",")[0]) {
				plan = append(plan, cgroup{filepath.Join(point, strings.TrimPrefix(fields[2], root), name), fields[1]})
			}
		}
	}
	if len(plan) == 0 {
		return nil, errors.New("none are mounted at " + cgroupRoot)
	}
	return plan, nil
}

func (n node) createCgroups() error {
	membership, err := os.ReadFile("/proc/self/cgroup")
	mountinfo, mountErr := os.ReadFile("/proc/self/mountinfo")
	if err := errors.Join(err, mountErr); err != nil {
		return err
	}
	// The digest keeps apart nodes that have one name in different caches.
	name := fmt.Sprintf("%s-%s-%08x", n.hostname(), n.name, crc32.ChecksumIEEE([]byte(n.cache)))
	plan, err := planCgroups(name, string(membership), string(mountinfo))
	if err != nil {
		return err
	}
	// Renamed, so that there is either the whole file or none.
	file := n.state(cgroupsFile)
	data, err := json.Marshal(plan)
	if err := errors.Join(err, os.WriteFile(file+".new", data, 0o600), os.Rename(file+".new", file)); err != nil {
		return err
	}
	for _, c := range plan {
		if err := c.create(); err != nil {
			return err
		}
	}
	return nil
}

func (c cgroup) create() error {
	parent := filepath.Dir(c.Dir)
	if c.Controllers == "" {
		if err := delegate(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	if !slices.Contains(strings.Split(c.Controllers, ","), "cpuset") {
		return nil
	}
	// A new v1 cpuset is empty, and takes no process until it is filled.
	inherit := func(setting string) error {
		return copyFile(filepath.Join(parent, setting), filepath.Join(c.Dir, setting))
	}
	return errors.Join(inherit("cpuset.cpus"), inherit("cpuset.mems"))
}

// delegate gives the children of a v2 cgroup the controllers that the kubelet needs.
func delegate(dir string) error {
	err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+cpu +cpuset +memory +pids"), 0)
	if err != nil {
		return fmt.Errorf("enable the cpu, cpuset, memory and pids controllers (in a container, the root cgroup must hold no process): %w", err)
	}
	return nil
}

// join moves this process into the cgroup at dir.
func join(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

func (n node) cgroups() ([]cgroup, error) {
	data, err := os.ReadFile(n.state(cgroupsFile))
	if err != nil {
		return nil, err
	}
	var plan []cgroup
	err = json.Unmarshal(data, &plan)
	return plan, err
}

// mountCgroups shows the node its own cgroups as the roots. The caller is in the node's cgroup namespace.
func (n node) mountCgroups() error {
	plan, err := n.cgroups()
	if err != nil {
		return err
	}
	if plan[0].Controllers == "" {
		if err := mount("cgroup2", cgroupRoot, ""); err != nil {
			return err
		}
		// The daemons step aside, or the pods' cgroups could have no controllers.
		daemons := filepath.Join(cgroupRoot, "daemons")
		if err := errors.Join(os.Mkdir(daemons, 0o755), join(daemons)); err != nil {
			return err
		}
		return delegate(cgroupRoot)
	}
	if err := mount("tmpfs", cgroupRoot, "mode=755"); err != nil {
		return err
	}
	for _, c := range plan {
		name, named := strings.CutPrefix(c.Controllers, "name=")
		point, options := filepath.Join(cgroupRoot, name), c.Controllers
		if named {
			options = "none," + options
		}
		if err := errors.Join(os.Mkdir(point, 0o755), mount("cgroup", point, options)); err != nil {
			return err
		}
		if together := strings.Split(name, ","); len(together) > 1 {
			for _, controller := range together {
				if err := os.Symlink(name, filepath.Join(cgroupRoot, controller)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (n node) removeCgroups() error {
	plan, err := n.cgroups()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, c := range plan {
		err = errors.Join(err, removeCgroup(c.Dir))
	}
	return err
}

// removeCgroup removes directories only, since a cgroup's files cannot be unlinked.
func removeCgroup(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // Remove says what is wrong.
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	if own := os.Remove(dir); !errors.Is(own, fs.ErrNotExist) {
		return errors.Join(err, own)
	}
	return err
}
