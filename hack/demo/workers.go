package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	testnodePath = "bin/testnode"
	// workerTaint is on every worker of the local node.
	workerTaint = "muster.test/worker"
)

// workers names the nodes that the demo has added to the local one. They are the only nodes that it may harm.
type workers []string

// testnode is not interrupted, or a worker could be left behind.
func testnode(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), testnodePath, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("testnode %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// addWorkers also returns those that started if another did not.
func addWorkers(ctx context.Context, count int) (workers, error) {
	names, errs := make(workers, count), make([]error, count)
	var starting sync.WaitGroup
	for i := range count {
		starting.Go(func() { names[i], errs[i] = testnode(ctx, "add") })
	}
	starting.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), errors.Join(errs...)
}

func (w workers) kill(ctx context.Context, name string) error {
	if !slices.Contains(w, name) {
		return fmt.Errorf("node %q is not one that the demo added", name)
	}
	_, err := testnode(ctx, "kill", name)
	return err
}

func (w workers) remove(ctx context.Context) error {
	var errs []error
	for _, name := range w {
		_, err := testnode(ctx, "remove", name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// admit sends an example's pods to the workers, if there are any.
func (w workers) admit(manifest []byte) ([]byte, error) {
	if len(w) == 0 {
		return manifest, nil
	}
	var document map[string]any
	if err := yaml.Unmarshal(manifest, &document); err != nil {
		return nil, err
	}
	spec, _ := document["spec"].(map[string]any)
	groups, _ := spec["groups"].([]any)
	for _, each := range groups {
		group, _ := each.(map[string]any)
		template, _ := group["template"].(map[string]any)
		pod, ok := template["spec"].(map[string]any)
		if !ok {
			return nil, errors.New("a group has no pod spec")
		}
		pod["tolerations"] = []corev1.Toleration{{Key: workerTaint, Operator: corev1.TolerationOpExists}}
		pod["affinity"] = corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: w}},
			}}},
		}}
	}
	return yaml.Marshal(document)
}
