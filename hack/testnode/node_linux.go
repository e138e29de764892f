package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// These addresses exist only inside the node's network namespace, so they cannot clash with the host's.
const (
	nodeName     = "muster-node"
	nodeIP       = "10.87.0.1"
	serviceRange = "10.87.1.0/24"
	apiServiceIP = "10.87.1.1"
	podRange     = "10.87.8.0/21"
)

// node is where one node keeps its files.
type node struct {
	name  string
	cache string
}

func nodeFromEnv() (node, error) {
	name := cmp.Or(os.Getenv("MUSTER_NODE"), "default")
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`).MatchString(name) {
		return node{}, fmt.Errorf("MUSTER_NODE is %q; use up to 40 lower-case letters, digits and dashes", name)
	}
	cache, err := filepath.Abs(cmp.Or(os.Getenv("MUSTER_NODE_CACHE"), "/var/cache/muster-node"))
	return node{name, cache}, err
}

// state is a path in the directory that is removed when the node stops.
func (n node) state(elem ...string) string {
	return filepath.Join(n.cache, "nodes", n.name, filepath.Join(elem...))
}

// logs stay until the node's next start, since they matter most after a failure.
func (n node) logs() string {
	return filepath.Join(n.cache, "logs", n.name)
}

// programs is a path in the directory that all nodes share.
func (n node) programs(elem ...string) string {
	return filepath.Join(n.cache, "programs", filepath.Join(elem...))
}

// lockFile is never removed: a process waiting on a removed file would lock nothing.
func (n node) lockFile(name string) string {
	return filepath.Join(n.cache, "locks", name)
}

func (n node) kubeconfig() string {
	return n.state("kubeconfig")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "testnode: "+format+"\n", args...)
}
