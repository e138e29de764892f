package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmuster/muster/internal/gang/spec"
)

func TestStartTogetherNeedsSomethingToHoldBack(t *testing.T) {
	together := func(scripts, container, fallbacks string) *request {
		return withSpec(t, "{startTogether: true, fallbacks: ["+fallbacks+"], groups: [{name: w, "+scripts+
			"template: {spec: {containers: [{name: main, image: a.invalid, "+container+"}]}}}]}")
	}
	assert.NoError(t, spec.ValidateLaunch(together("run: train, ", "", "")))
	assert.NoError(t, spec.ValidateLaunch(together("setup: fetch, ", "", "")))
	assert.NoError(t, spec.ValidateLaunch(together("", "command: [train]", "{name: again, patch: {}}")))

	assert.Equal(t, "spec.groups[0].run", onlyProblem(t, together("", "args: [train]", "{name: again, patch: {}}")).Field)
	bare := "{name: bare, patch: {spec: {containers: [{name: main, command: null}]}}}"
	assert.Equal(t, "spec.fallbacks[0].patch", onlyProblem(t, together("", "command: [train]", bare)).Field)
}

func TestTheSignalsNameIsReserved(t *testing.T) {
	assert.Contains(t, onlyProblem(t, withTemplate(t, "{spec: {containers: [{name: muster-signal, image: a.invalid}]}}")).Message, "Muster's own")
}
