package main

import (
	"fmt"
	"os"
)

// cannotStart explains that this machine cannot host the node, and what works instead.
func cannotStart(reason string) error {
	return fmt.Errorf(`the local Kubernetes node cannot start here: %s.
These need no local node:
  make demo KUBECONFIG=$HOME/.kube/config   the demo, on kind (kind create cluster) or any other cluster
  make test-unit                            the tests that need no Kubernetes`, reason)
}

func fatal(err error) {
	fmt.Fprintln(os.Stderr, "testnode:", err)
	os.Exit(1)
}
