// Demo brings one gang up, shows three broken launches diagnosed and released, and has a gang recover from
// a loss. It checks every outcome, so it is also a smoke test.
// "make demo" runs it from the root of the checkout.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/podmuster/muster/hack/testnode/registry"
)

const (
	musterPath  = "bin/muster"
	examplesDir = "examples"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "`file` that names an existing cluster (default: the node that testnode provides)")
	image := flag.String("image", "", "a busybox `image` that the cluster can pull (default "+exampleImage+", or the node's own)")
	flag.Parse()

	// Caught until the end, so that neither a second Ctrl-C nor a closed pipe cuts the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, *kubeconfig, *image)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nOne gang came up, three broken launches were diagnosed and released, one gang recovered, and nothing is left.")
}

func run(ctx context.Context, kubeconfig, image string) (err error) {
	local := kubeconfig == ""
	if local {
		kubeconfig, image = os.Getenv("MUSTER_TEST_KUBECONFIG"), cmp.Or(image, registry.Addr+"/busybox")
	}
	if kubeconfig == "" {
		return errors.New(`there is no cluster to use; run "make demo", or "make demo KUBECONFIG=FILE"`)
	}
	// Some shells leave the tilde in KUBECONFIG=~/... as it is.
	if rest, ok := strings.CutPrefix(kubeconfig, "~/"); ok {
		kubeconfig = filepath.Join(os.Getenv("HOME"), rest)
	}

	scratch, err := os.MkdirTemp("", "muster-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	ns, err := newNamespace(ctx, kubeconfig)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ns.remove()) }()
	if err := ns.awaitUsable(ctx); err != nil {
		return err
	}

	srv, err := startServer(ctx, kubeconfig, filepath.Join(scratch, "data"))
	if err != nil {
		return err
	}
	defer srv.stop()

	d := demo{server: srv, namespace: ns, image: cmp.Or(image, exampleImage), local: local}
	for i, a := range acts {
		fmt.Printf("\n=== %d of %d: %s\n", i+1, len(acts), a.title)
		if err := d.play(ctx, a); err != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w\n%s", a.name, err, srv.stop()))
		}
	}
	fmt.Println("\n=== The pods are gone, and the diagnoses stay")
	return d.show(ctx, "status")
}
