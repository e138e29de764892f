package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/text"
	"github.com/podmuster/muster/internal/version"
)

const versionTimeout = 3 * time.Second

type versionOptions struct {
	options

	clientOnly bool
}

// versions is the command's document.
type versions struct {
	Client string `json:"client"`
	Server string `json:"server,omitempty"`
}

func versionCommand(shared options) *cobra.Command {
	o := versionOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program, and of the server if one answers",
		Args:  cobra.NoArgs,
		RunE:  o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	cmd.Flags().Lookup("namespace").Hidden = true // Accepted, so that one alias serves every command.
	cmd.Flags().BoolVar(&o.clientOnly, "client", false, "do not ask a server")
	return cmd
}

func (o *versionOptions) run(cmd *cobra.Command, _ []string) error {
	found, out := versions{Client: version.String()}, cmd.OutOrStdout()
	if o.output == formatText {
		say(out, "Client: %s", found.Client)
	}
	if !o.clientOnly {
		var err error
		if found.Server, err = within(cmd.Context(), versionTimeout, o.serverVersion); cmd.Context().Err() != nil {
			return cmd.Context().Err()
		} else if err != nil {
			say(cmd.ErrOrStderr(), "The server's version is unknown: %s", o.rename(err.Error()))
		}
	}
	if o.output != formatText {
		return o.output.write(out, found)
	}
	if found.Server != "" {
		say(out, "Server: %s", text.Line(found.Server))
	}
	return nil
}

func (o *versionOptions) serverVersion(ctx context.Context) (string, error) {
	c, err := o.connect(ctx, io.Discard)
	if err != nil {
		return "", err
	}
	defer c.close()
	// This response has no epoch or staleness for the client to note.
	res, err := musterv1connect.NewClusterServiceClient(c.client(), c.url).GetVersion(ctx, &musterv1.GetVersionRequest{})
	if connect.CodeOf(err) == connect.CodeUnimplemented {
		return "", errors.New(c.address + " is an older release, or is not Muster")
	} else if err != nil {
		return "", c.failure(err)
	}
	return res.GetVersion(), nil
}

// within leaves a slow call behind, since a kubeconfig's exec plugin cannot be cancelled.
func within[T any](ctx context.Context, limit time.Duration, ask func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answer T
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = ask(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-time.After(limit):
		return none, fmt.Errorf("no answer in %s", limit)
	}
}
