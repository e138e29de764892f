// Package version names the release that a program was built from.
package version

import (
	"cmp"
	"runtime/debug"
)

// String is the module's version, which Go derives from the tag or the commit, or else "(devel)".
func String() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(built, "(devel)")
}
