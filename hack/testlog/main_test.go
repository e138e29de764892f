package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportOnRealRuns(t *testing.T) {
	for name, tc := range map[string]struct{ body, shows, fails string }{
		"pass":        {body: ``, shows: "ok  \tsample"},
		"skip":        {body: `t.Skip("no node")`, shows: "no node", fails: "1 were skipped"},
		"nested skip": {body: `t.Run("inner", func(t *testing.T) { t.SkipNow() })`, shows: "--- SKIP: TestIt/inner", fails: "1 were skipped"},
		"failure":     {body: `t.Error("wrong answer")`, shows: "wrong answer", fails: "1 failed"},
		"crash":       {body: `go panic("boom"); select {}`, shows: "panic: boom", fails: "1 packages failed"},
		"bad build":   {body: `nonsense()`, shows: "undefined: nonsense", fails: "1 packages failed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			source := "package sample\nimport \"testing\"\n" +
				"func TestQuiet(t *testing.T) { t.Log(\"chatter\") }\nfunc TestIt(t *testing.T) { " + tc.body + " }\n"
			require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\n"), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "sample_test.go"), []byte(source), 0o600))
			cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off")
			cmd.Dir = dir
			events, _ := cmd.Output() // Most cases fail on purpose.

			var out strings.Builder
			err := report(bytes.NewReader(events), &out)
			assert.Contains(t, out.String(), tc.shows)
			assert.NotContains(t, out.String(), "chatter")
			if tc.fails == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.fails)
			}
		})
	}
}

func TestReportFailsWhenNothingRan(t *testing.T) {
	var out strings.Builder
	assert.ErrorContains(t, report(strings.NewReader("the node cannot start\n"), &out), "0 tests passed")
	assert.Equal(t, "the node cannot start\n", out.String())
}
