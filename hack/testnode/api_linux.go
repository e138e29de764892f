package main

import (
	"context"
	"fmt"
	"os/exec"
)

// kubectl stands in for client-go, which would put minutes of compiling in front of a first install.
func (n node) kubectl(ctx context.Context, args ...string) (string, error) {
	options := []string{"--kubeconfig", n.kubeconfig(), "--cache-dir", n.state("kubectl"), "--request-timeout=10s"}
	out, err := exec.CommandContext(ctx, n.programs("conda", "bin", "kubectl"), append(options, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %.200s", args[0], err, out)
	}
	return string(out), nil
}

// takesPods reports what would keep a pod that is meant for this node from being created and scheduled.
func (n node) takesPods(ctx context.Context) error {
	want := "ready=True taints="
	if n.isWorker() {
		want += workerTaint
	}
	got, err := n.kubectl(ctx, "get", "node/"+n.hostname(), "serviceaccount/default",
		`--output=jsonpath=ready={.items[0].status.conditions[?(@.type=="Ready")].status} taints={.items[0].spec.taints[*].key}`)
	if err == nil && got != want {
		return fmt.Errorf("the node has %s", got)
	}
	return err
}
