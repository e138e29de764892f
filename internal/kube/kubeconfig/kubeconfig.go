// Package kubeconfig finds a Kubernetes cluster the way kubectl does.
package kubeconfig

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNotFound means that nothing names a Kubernetes cluster.
var ErrNotFound = errors.New("no Kubernetes cluster is configured: " +
	"pass --kubeconfig FILE, set KUBECONFIG, or choose a current context in ~/.kube/config")

// Load reads file, else $KUBECONFIG, else ~/.kube/config, else the credentials of the pod that it
// runs in. An empty context means the current one. Nothing is read until the result is used.
func Load(file, context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = file
	rules.MigrationRules = nil // Reading must not write to the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
}

// REST returns the client configuration that Load finds.
func REST(file, context string) (*rest.Config, error) {
	config, err := Load(file, context).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && file != "":
		return nil, fmt.Errorf("the kubeconfig %s has no current context: choose one with --context", file)
	case clientcmd.IsEmptyConfig(err):
		return nil, ErrNotFound
	case err != nil:
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}
