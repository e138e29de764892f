package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/client"
	"github.com/podmuster/muster/internal/text"
	"github.com/podmuster/muster/internal/version"
)

const versionTimeout = 3 * time.Second

// versions is the command's document.
type versions struct {
	Client string `json:"client"`
	Server string `json:"server,omitempty"`
}

func versionCommand(o *options) *cobra.Command {
	cmd := o.calling(&cobra.Command{Use: "version", Short: "Print the version of this program, and of the server if one answers", Args: cobra.NoArgs})
	cmd.Flags().Lookup("namespace").Hidden = true // Accepted, so that one alias serves every command.
	clientOnly := cmd.Flags().Bool("client", false, "do not ask a server")
	cmd.RunE = func(*cobra.Command, []string) error { return o.printVersions(cmd, *clientOnly) }
	return cmd
}

func (o *options) printVersions(cmd *cobra.Command, clientOnly bool) error {
	found, out := versions{Client: version.String()}, cmd.OutOrStdout()
	if o.output == render.Text {
		text.Say(out, "Client: %s", found.Client)
	}
	if !clientOnly {
		var err error
		if found.Server, err = within(cmd.Context(), versionTimeout, o.serverVersion); cmd.Context().Err() != nil {
			return cmd.Context().Err()
		} else if err != nil {
			text.Say(cmd.ErrOrStderr(), "The server's version is unknown: %s", o.rename(err.Error()))
		}
	}
	if o.output == render.Text && found.Server != "" {
		text.Say(out, "Server: %s", text.Line(found.Server))
	}
	return o.output.Write(out, found)
}

func (o *options) serverVersion(ctx context.Context) (string, error) {
	c, err := client.Connect(ctx, o.Config, io.Discard)
	if err != nil {
		return "", err
	}
	return c.Version(ctx)
}
