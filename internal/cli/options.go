package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/kube/kubeconfig"
	"github.com/podmuster/muster/internal/kube/tunnel"
)

// options are the flags that the client commands share. They are each command's own, not the
// root's, so that other commands do not inherit them; cobra still accepts `muster -n ml status`.
type options struct {
	server     string
	namespace  string
	kubeconfig string
	context    string
	output     format

	localServer, musterNamespace string
	token, authority             string
	// plugin means that the user typed `kubectl muster`.
	plugin bool
}

func (o *options) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.server, "server", "", "`URL` of the Muster server (default $"+serverVariable+", else a local 'muster serve', else the one installed in Kubernetes)")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "Kubernetes namespace (default that of the kubeconfig's context)")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default $KUBECONFIG, else ~/.kube/config)")
	flags.StringVar(&o.context, "context", "", "kubeconfig context (default the current one)")
	flags.VarP(&o.output, "output", "o", "print json or yaml")
}

// registerRoute adds the flags of a command that calls a server.
func (o *options) registerRoute(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.musterNamespace, "muster-namespace", "",
		"`namespace` in which Muster is installed (default $"+namespaceVariable+", else "+tunnel.DefaultNamespace+")")
	flags.StringVar(&o.token, "token", "", "Kubernetes token to present to the server, instead of the kubeconfig's credentials")
	flags.StringVar(&o.authority, "certificate-authority", "", "PEM `file` with the CA of an https --server (default the system's)")
}

// resolveNamespace returns -n, else the namespace of the kubeconfig's context, else "default".
func (o *options) resolveNamespace() (string, error) {
	if o.namespace != "" {
		return o.namespace, spec.ValidateNamespace(o.namespace)
	}
	namespace, _, err := kubeconfig.Load(o.kubeconfig, o.context).Namespace()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return metav1.NamespaceDefault, nil
	case err != nil:
		return "", fmt.Errorf("read the namespace from the kubeconfig (or pass -n): %w", err)
	}
	return namespace, nil
}

// kubernetes connects with the user's own credentials.
func (o *options) kubernetes() (*rest.Config, kubernetes.Interface, error) {
	config, err := kubeconfig.REST(o.kubeconfig, o.context)
	if err != nil {
		return nil, nil, err
	}
	config.WarningHandler = rest.NoWarnings{}
	client, err := kube.NewClient(config, "cli")
	if err != nil {
		return nil, nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, client, nil
}

// refuseOutput is for a command that prints what pods wrote, and so has no document.
func (o *options) refuseOutput(cmd *cobra.Command) error {
	if o.output != formatText {
		return usageError(cmd, fmt.Errorf("%s prints what the pods write, so it takes no -o", cmd.Name()))
	}
	return nil
}

// readFile passes the file of -f to read, and names it in any error.
func readFile[T any](cmd *cobra.Command, name string, read func(io.Reader) (T, error)) (result T, err error) {
	input := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return result, err
		}
		defer func() { _ = file.Close() }() // It was only read.
		input = file
	}

	// A read from a terminal cannot be cancelled, so Ctrl-C leaves it behind.
	var parsed T
	done := make(chan error, 1)
	go func() {
		var err error
		parsed, err = read(input)
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return result, cmd.Context().Err()
	case err := <-done:
		if err != nil {
			return result, about(name, err)
		}
		return parsed, nil
	}
}

// about puts a subject before an error, or above one that has several lines.
func about(subject string, err error) error {
	if !strings.Contains(err.Error(), "\n") {
		return fmt.Errorf("%s: %w", subject, err)
	}
	return errors.New(subject + ":\n  " + strings.ReplaceAll(err.Error(), "\n", "\n  "))
}

// progressWriter keeps standard output for the document when there is one.
func (o *options) progressWriter(cmd *cobra.Command) io.Writer {
	if o.output != formatText {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// target returns the flags that make another command reach the same cluster.
func (o *options) target(c *client, namespace, name string) string {
	target := name + " -n " + namespace
	if o.server != "" {
		target += " --server " + c.address
	}
	// Never the token: this is printed.
	flags := [][2]string{{"certificate-authority", o.authority}}
	if c.url == tunnel.URL {
		flags = [][2]string{{"kubeconfig", o.kubeconfig}, {"context", o.context}, {"muster-namespace", o.musterNamespace}}
	}
	for _, flag := range flags {
		if flag[1] != "" {
			target += " --" + flag[0] + " " + flag[1]
		}
	}
	return target
}
