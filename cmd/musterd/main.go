// Command musterd is every server that the Helm chart runs. As one program, it keeps the image small.
package main

import (
	"github.com/spf13/cobra"

	"github.com/podmuster/muster/internal/bus/broker"
	"github.com/podmuster/muster/internal/daemon"
)

func main() {
	root := &cobra.Command{Use: "musterd", Short: "Run one of Muster's servers"}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(daemon.Launcher(), daemon.Watcher(), daemon.Statusd(), daemon.Mirror(), broker.Server(), broker.Passwords())
	daemon.Main(root)
}
