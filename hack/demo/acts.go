package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/hack/testnode/registry"
)

const (
	// exampleImage is the image that the examples name.
	exampleImage = "busybox:1.37"
	// actTimeout leaves a remote cluster time to add a node and to pull.
	actTimeout = 10 * time.Minute
)

// An act launches one example, and knows how that must end.
type act struct {
	name  string // of the file and of the cluster
	title string
	// causes are the right diagnoses. With none, the cluster must come up.
	causes []musterv1.Cause
	// evidence must be in the diagnosis' message or log tail.
	evidence string
	// recovers is set if the gang, once up, loses a part and must come up again.
	recovers bool
}

var acts = []act{
	{name: "gang", title: "A gang comes up together"},
	{
		name: "missing-image", title: "An image does not exist", evidence: registry.MissingTag,
		causes: []musterv1.Cause{musterv1.Cause_CAUSE_IMAGE_NOT_FOUND, musterv1.Cause_CAUSE_IMAGE_NOT_FOUND_OR_DENIED},
	},
	{
		name: "failing-init", title: "One pod's init container fails", evidence: "checksum mismatch",
		causes: []musterv1.Cause{musterv1.Cause_CAUSE_INIT_FAILED},
	},
	{
		name: "failing-setup", title: "The setup script fails", evidence: "requirements.txt",
		causes: []musterv1.Cause{musterv1.Cause_CAUSE_SETUP_FAILED},
	},
	{name: "recovery", title: "A gang recovers from a loss", recovers: true},
}

// judge reports how a launch's outcome differs from the one that the act is meant to show.
func (a act) judge(exitCode int, cluster *musterv1.Cluster) error {
	wantState, wantCode := musterv1.State_STATE_FAILED, 1
	if a.causes == nil {
		wantState, wantCode = musterv1.State_STATE_UP, 0
	}
	d := cluster.GetDiagnosis()
	switch {
	case cluster.GetState() != wantState:
		return fmt.Errorf("the state is %s, not %s", cluster.GetState(), wantState)
	case exitCode != wantCode:
		return fmt.Errorf("launch exited with %d, not %d", exitCode, wantCode)
	case a.causes == nil:
		return nil
	case !slices.Contains(a.causes, d.GetCause()):
		return fmt.Errorf("the cause is %s, not %s", d.GetCause(), a.causes[0])
	case !strings.Contains(d.GetMessage()+d.GetLogTail(), a.evidence):
		return fmt.Errorf("the diagnosis does not mention %q", a.evidence)
	case d.GetHint() == "":
		return errors.New("the diagnosis has no hint")
	}
	return nil
}

type demo struct {
	server    *server
	namespace *namespace
	image     string
	// local is set on the throwaway node, and never on a user's cluster.
	local bool
	// workers are those of the present act.
	workers workers
}

func (d demo) play(ctx context.Context, a act) (err error) {
	ctx, cancel := context.WithTimeout(ctx, actTimeout)
	defer cancel()
	if a.recovers && d.local {
		fmt.Println("\nAdding two nodes for it to run on.")
		d.workers, err = addWorkers(ctx, 2)
		defer func() { err = errors.Join(err, d.workers.remove(ctx)) }()
		if err != nil {
			return err
		}
	}
	exitCode, err := d.launch(ctx, filepath.Join(examplesDir, a.name+".yaml"))
	if err != nil {
		return err
	}
	cluster, err := d.status(ctx, a.name)
	if err != nil {
		return err
	}
	if err := a.judge(exitCode, cluster); err != nil {
		return err
	}
	if a.causes == nil {
		if err := d.namespace.expectReady(ctx, int(cluster.GetDesired())); err != nil {
			return err
		}
		if a.recovers {
			if err := d.recoverFromLoss(ctx, cluster); err != nil {
				return err
			}
		}
		if err := errors.Join(d.show(ctx, "status"), d.show(ctx, "down", a.name)); err != nil {
			return err
		}
	}
	return d.namespace.awaitNoPods(ctx)
}

func (d demo) launch(ctx context.Context, example string) (exitCode int, err error) {
	manifest, err := os.ReadFile(example)
	if err != nil {
		return 0, err
	}
	if manifest, err = d.workers.admit(manifest); err != nil {
		return 0, fmt.Errorf("%s: %w", example, err)
	}
	fmt.Printf("\n$ muster launch -f %s\n", example)
	cmd := d.muster(ctx, "launch", "-f", "-")
	cmd.Stdin, cmd.Stdout = strings.NewReader(withImage(string(manifest), d.image)), os.Stdout
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), ctx.Err()
	}
	return 0, err
}

func (d demo) status(ctx context.Context, name string) (*musterv1.Cluster, error) {
	out, err := d.muster(ctx, "status", name, "-o", "json").Output()
	if err != nil {
		return nil, fmt.Errorf("muster status: %w", err)
	}
	cluster := new(musterv1.Cluster)
	return cluster, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(out, cluster)
}

// show runs a command for the audience.
func (d demo) show(ctx context.Context, args ...string) error {
	fmt.Printf("\n$ muster %s\n", strings.Join(args, " "))
	cmd := d.muster(ctx, args...)
	cmd.Stdout = os.Stdout
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("muster %s: %w", args[0], err)
	}
	return nil
}

func (d demo) muster(ctx context.Context, args ...string) *exec.Cmd {
	cmd := d.server.command(ctx, append(args, "-n", d.namespace.name)...)
	cmd.Stderr = os.Stderr
	return cmd
}

var tagOrDigest = regexp.MustCompile(`(:[^:/@]+)?(@.*)?$`)

// withImage points an example at another copy of busybox. The missing tag stays missing.
func withImage(manifest, image string) string {
	missing := ":" + registry.MissingTag
	return strings.NewReplacer(exampleImage, image, "busybox"+missing, tagOrDigest.ReplaceAllString(image, "")+missing).Replace(manifest)
}
