package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/spec"
)

func TestExamplesAreValid(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("../..", examplesDir, "*.yaml"))
	require.NoError(t, err)
	var names []string
	for _, path := range paths {
		file, err := os.Open(path)
		require.NoError(t, err)
		req, err := manifest.ReadLaunch(file, "default")
		file.Close()
		require.NoError(t, err, path)
		assert.NoError(t, spec.ValidateLaunch(req), path)
		names = append(names, req.GetName())
	}
	for _, a := range acts {
		assert.Contains(t, names, a.name)
	}
}

func TestWithImage(t *testing.T) {
	for image, repo := range map[string]string{
		"busybox:1.36":                           "busybox",
		"127.0.0.1:5870/busybox":                 "127.0.0.1:5870/busybox",
		"example.com:443/lib/box:1":              "example.com:443/lib/box",
		"example.com/box@sha256:0123456789ab":    "example.com/box",
		"example.com/box:1@sha256:0123456789abc": "example.com/box",
	} {
		assert.Equal(t, image+" "+repo+":no-such-tag", withImage("busybox:1.37 busybox:no-such-tag", image))
	}
}

func TestJudgeRejectsWrongOutcomes(t *testing.T) {
	broken := act{causes: []musterv1.Cause{musterv1.Cause_CAUSE_INIT_FAILED}, evidence: "checksum"}
	up := &musterv1.Cluster{State: musterv1.State_STATE_UP}
	failed := func(cause musterv1.Cause, logTail, hint string) *musterv1.Cluster {
		return &musterv1.Cluster{State: musterv1.State_STATE_FAILED, Diagnosis: &musterv1.Diagnosis{Cause: cause, LogTail: logTail, Hint: hint}}
	}
	right := failed(musterv1.Cause_CAUSE_INIT_FAILED, "bad checksum", "fix it")

	assert.NoError(t, act{}.judge(0, up))
	assert.NoError(t, broken.judge(1, right))
	assert.ErrorContains(t, act{}.judge(1, right), "state")
	assert.ErrorContains(t, broken.judge(0, up), "state")
	assert.ErrorContains(t, broken.judge(0, right), "exited")
	assert.ErrorContains(t, broken.judge(1, failed(musterv1.Cause_CAUSE_UNKNOWN, "bad checksum", "fix it")), "cause")
	assert.ErrorContains(t, broken.judge(1, failed(musterv1.Cause_CAUSE_INIT_FAILED, "", "fix it")), "mention")
	assert.ErrorContains(t, broken.judge(1, failed(musterv1.Cause_CAUSE_INIT_FAILED, "bad checksum", "")), "hint")
}
