package broker

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

const passwordKey = "password"

// Passwords returns the command that fills the chart's empty Secrets, so that no manifest holds a password.
func Passwords() *cobra.Command {
	return &cobra.Command{
		Use: "passwords NAMESPACE SECRET...", Short: "Give each Secret a password, unless it has one", Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := rest.InClusterConfig()
			if err != nil {
				return err
			}
			config.QPS = 100
			core, err := typedcorev1.NewForConfig(config)
			if err != nil {
				return err
			}
			for _, name := range args[1:] {
				if err := ensurePassword(command.Context(), core.Secrets(args[0]), name); err != nil {
					return fmt.Errorf("secret %s: %w", name, err)
				}
			}
			return nil
		},
	}
}

// ensurePassword may race with other servers' pods: the first update wins, and the others then find its password.
func ensurePassword(ctx context.Context, secrets typedcorev1.SecretInterface, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil || len(secret.Data[passwordKey]) > 0 {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		// NATS would read a leading digit as the start of a number.
		secret.Data[passwordKey] = []byte("p" + rand.Text())
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}
