// Package version names the release that a program was built from.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamped is set by the linker in a release.
var stamped string

// String is the release's version, or the module's, which Go derives from the tag or the commit, or else "(devel)".
func String() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(stamped, built, "(devel)")
}
