package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podmuster/muster/internal/gang/spec"
)

func TestRecoveryAndEndsWithAreChecked(t *testing.T) {
	const groups = "groups: [{name: head, template: " + template + "}, {name: web, template: {spec: {restartPolicy: Always, containers: [" + container + "]}}}]\n"
	for fields, want := range map[string]string{
		"recovery: {restartsOnLoss: 1}":   "spec.groups[1].template.spec.restartPolicy: must be Never with spec.recovery",
		"recovery: {restartsOnLoss: -1}":  "spec.recovery.restartsOnLoss: must not be negative",
		"recovery: {restartsOnError: -1}": "spec.recovery.restartsOnError: must not be negative",
		"endsWith: [head, heda]":          `spec.endsWith[1]: there is no group "heda"; the groups are "head, web"`,
		"endsWith: [web]":                 `spec.endsWith[0]: group "web" never completes`,
		"timeouts: {nodeLost: -1s}":       "spec.timeouts.nodeLost: must not be negative",
	} {
		assert.ErrorContains(t, spec.ValidateLaunch(withSpec(t, groups+fields)), want)
	}
	assert.NoError(t, spec.ValidateLaunch(withSpec(t, groups+"endsWith: [head]")))
}

func TestNodeLostHasADefaultOnlyWithRestartsOnLoss(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"recovery: {restartsOnError: 1}":                            0,
		"recovery: {restartsOnLoss: 1}":                             30 * time.Second,
		"{recovery: {restartsOnLoss: 1}, timeouts: {nodeLost: 0s}}": 0,
	} {
		assert.Equal(t, want, spec.TimeoutsInForce(withSpec(t, fields).GetSpec(), spec.DefaultTimeouts()).GetNodeLost().AsDuration(), fields)
	}
}
