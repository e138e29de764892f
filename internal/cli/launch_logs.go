package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/client"
)

// followOutput is `logs -f` from the first line, with the launch's story on standard error. It returns the last status.
func (o *launchOptions) followOutput(cmd *cobra.Command, c *client.Client, cluster *musterv1.Cluster) (*musterv1.Cluster, error) {
	r := newLogPrinter(cmd, &logsOptions{options: o.options, follow: true, prefix: true, tail: -1, maxStreams: math.MaxInt})
	r.server, r.cluster, c.Stderr = c, cluster, r.stderr
	story, _ := render.NewLaunch(r.stderr, r.stderr, cluster)
	launched := false
	r.narrate = func(before, next *musterv1.Cluster) {
		if launched {
			sayRestart(r.stderr, before, next)
		} else if launched = story.Update(next); next.GetState() == musterv1.State_STATE_UP {
			story.Conclude(nil)
		}
	}
	if _, err := r.print(cmd.Context()); err != nil {
		return nil, fmt.Errorf("the launch goes on, but its output cannot be followed: %w", err)
	}
	render.Diagnosis(r.stderr, r.cluster)
	return r.cluster, nil
}
