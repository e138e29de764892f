package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
)

func (n node) exec(args []string) error {
	return n.nsenter([]string{"--all"}, args)
}

// visit stays out of the PID namespace, for which nsenter would fork. The command's mounts are its own.
func (n node) visit(args []string) error {
	const script = `mount --bind "$0" /etc/resolv.conf && exec "$@"`
	return n.nsenter([]string{"--net", "unshare", "--mount", "sh", "-c", script, n.state("resolv.conf")}, args)
}

// nsenter becomes the command. how is nsenter's options, and any program that comes between.
func (n node) nsenter(how, command []string) error {
	pid, err := n.runningPID()
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return syscall.Exec("/usr/bin/env", slices.Concat(
		[]string{"env", "nsenter", "--target", strconv.Itoa(pid)}, how,
		[]string{"env", "--chdir", dir, "KUBECONFIG=" + n.kubeconfig()}, n.programEnv(os.Getenv("PATH")), command,
	), os.Environ())
}

func (n node) printPID() error {
	pid, err := n.runningPID()
	if err == nil {
		fmt.Println(pid)
	}
	return err
}

func (n node) runningPID() (int, error) {
	pid, err := n.initPID()
	if err == nil && pid == 0 {
		err = errors.New("the node is not up")
	}
	return pid, err
}
