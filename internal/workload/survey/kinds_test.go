package survey

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKindsByKubectlsNames(t *testing.T) {
	kinds := catalog{
		{Group: "apps", Version: "v1", Name: "deployments", Kind: "Deployment", ShortNames: []string{"deploy", "job"}},
		{Group: "batch", Version: "v1", Name: "jobs", Kind: "Job"},
		{Group: "batch.volcano.sh", Version: "v1alpha1", Name: "jobs", Kind: "Job"},
	}
	for written, want := range map[string]string{
		"deploy": "deployments.apps", "Deployment": "deployments.apps", "deployments.v1.apps": "deployments.apps",
		"job": "jobs.batch", "job.batch": "jobs.batch", "job.batch.volcano.sh": "jobs.batch.volcano.sh", "jobs.batch.volcano": "jobs.batch.volcano.sh",
		"deploy.batch": "", "widget": "",
	} {
		k, found := kinds.named(written)
		assert.Equal(t, want, k.String(), written)
		assert.Equal(t, want != "", found, written)
	}
}
