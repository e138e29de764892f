package cli

import (
	"regexp"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for a plugin, and for the program that completes its arguments.
const (
	pluginFile    = "kubectl-muster"
	completerFile = "kubectl_complete-muster"
)

// suggestion finds a command at the start of a line, in backticks, or after a pipe or a label.
var suggestion = regexp.MustCompile("(?m)(^ *|`|[|:] +)muster ([a-z-])")

// rename makes the commands in a text ones that the user can type.
func (o *options) rename(words string) string {
	if !o.plugin {
		return words
	}
	return suggestion.ReplaceAllString(words, "${1}kubectl muster $2")
}

func (o *options) renameHelp(root *cobra.Command) {
	if o.plugin {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl muster"}
	}
	for _, cmd := range root.Commands() {
		cmd.Long, cmd.Example = o.rename(cmd.Long), o.rename(cmd.Example)
	}
}
