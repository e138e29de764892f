// Testlog turns "go test -json" back into the output of a plain "go test", and fails if a test
// failed, a test was skipped, or none ran. A plain run does not mention skips at all.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := report(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "testlog:", err)
		os.Exit(1)
	}
}

// event is what "go doc test2json" describes.
type event struct {
	Action, Package, Test, Output string
}

func report(in io.Reader, out io.Writer) error {
	var (
		// held is the output of tests that have not ended, by package and test. That of the package itself is under "".
		held   = map[string]map[string][]string{}
		tests  = map[string]int{} // by action
		broken int                // packages
	)
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.Action == "" {
			fmt.Fprintln(out, lines.Text()) // From make, or from the node.
			continue
		}
		if held[e.Package] == nil {
			held[e.Package] = map[string][]string{}
		}
		pkg := held[e.Package]
		switch e.Action {
		case "build-output":
			fmt.Fprint(out, e.Output)
		case "output":
			if !strings.HasPrefix(e.Output, "=== ") {
				pkg[e.Test] = append(pkg[e.Test], e.Output)
			}
		case "pass", "fail", "skip":
			own := pkg[e.Test]
			delete(pkg, e.Test)
			switch {
			case e.Test != "":
				tests[e.Action]++
				if e.Action == "pass" {
					own = nil
				}
			case e.Action == "fail":
				broken++
				// A panic or a timeout leaves tests without an end, and its trace is in their output.
				for _, test := range slices.Sorted(maps.Keys(pkg)) {
					fmt.Fprint(out, strings.Join(pkg[test], ""))
				}
			default:
				own = own[max(0, len(own)-1):] // "ok", or "no test files".
			}
			fmt.Fprint(out, strings.Join(own, ""))
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	summary := fmt.Sprintf("%d tests passed, %d failed, %d were skipped; %d packages failed", tests["pass"], tests["fail"], tests["skip"], broken)
	if tests["pass"] == 0 || tests["fail"]+tests["skip"]+broken > 0 {
		return errors.New(summary)
	}
	fmt.Fprintln(out, summary)
	return nil
}
