package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// machineWideSettings are the sysctls that the kubelet insists on setting and that no namespace confines.
var machineWideSettings = []string{
	"kernel/keys/root_maxbytes", "kernel/keys/root_maxkeys", "kernel/panic", "kernel/panic_on_oops",
	"vm/overcommit_memory", "vm/panic_on_oom",
}

// enter gives the node's first process its last namespace. A cgroup namespace is rooted where its
// maker stands, and reaches every thread of a Go program only through an exec.
func (n node) enter() error {
	plan, err := n.cgroups()
	if err != nil {
		return err
	}
	for _, c := range plan {
		if err := join(c.Dir); err != nil {
			return err
		}
	}
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	return syscall.Exec("/proc/self/exe", []string{"testnode", "init", strconv.Itoa(n.worker)}, os.Environ())
}

// isolate covers every place where the node's programs would otherwise change the host.
func (n node) isolate(ctx context.Context) error {
	// Private first, to cut the ties to the host's mounts. Then shared, as the kubelet's volumes need.
	for _, propagation := range []uintptr{syscall.MS_PRIVATE, syscall.MS_SHARED} {
		if err := syscall.Mount("", "/", "", propagation|syscall.MS_REC, ""); err != nil {
			return fmt.Errorf("set mount propagation: %w", err)
		}
	}
	// Often a link into /run, which is about to be emptied.
	resolvConf, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return err
	}
	for _, m := range [][2]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"tmpfs", "/run"}, {"tmpfs", "/var/lib"}, {"tmpfs", "/var/log"}} {
		if err := mount(m[0], m[1], ""); err != nil {
			return err
		}
	}
	if err := n.mountCgroups(); err != nil {
		return err
	}
	if !exists(resolvConf) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(resolvConf), 0o755), os.WriteFile(resolvConf, nil, 0o644)); err != nil {
			return err
		}
	}
	if err := errors.Join(cover(resolvConf, n.state("resolv.conf")), cover("/etc/hosts", n.state("hosts"))); err != nil {
		return err
	}
	for _, setting := range machineWideSettings {
		path, standIn := "/proc/sys/"+setting, "/run/sysctl-"+filepath.Base(setting)
		if err := errors.Join(copyFile(path, standIn), cover(path, standIn)); err != nil {
			return err
		}
	}
	if err := syscall.Sethostname([]byte(n.hostname())); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	network := []string{"link set lo up", "address add " + n.address() + "/32 dev lo"}
	if !n.isWorker() {
		// A connection needs a route before kube-proxy's rules can redirect it.
		network = append(network, "route add "+serviceRange+" dev lo src "+mainIP)
	}
	return n.ip(ctx, os.Getpid(), network...)
}

// ip runs commands of ip(8) in the network of a process.
func (n node) ip(ctx context.Context, pid int, commands ...string) error {
	for _, command := range commands {
		args := []string{"--net", "--target", strconv.Itoa(pid), "env"}
		if err := quietly(ctx, "", "nsenter", slices.Concat(args, n.programEnv(), strings.Fields("busybox ip "+command))...); err != nil {
			return err
		}
	}
	return nil
}

func mount(filesystem, point, options string) error {
	if err := syscall.Mount(filesystem, point, filesystem, 0, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", filesystem, point, err)
	}
	return nil
}

// cover makes path show another file, on the node only.
func cover(path, with string) error {
	if err := syscall.Mount(with, path, "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("cover %s: %w", path, err)
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}
