package fold

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestPolicy(t *testing.T) {
	of := func(diagnosis *v1.Diagnosis, rest trouble) trouble {
		rest.cause, rest.class = diagnosis.Cause, diagnosis.Class
		return rest
	}
	for name, tc := range map[string]struct {
		trouble trouble
		want    outcome
	}{
		"a problem that may clear":          {of(unreachable, trouble{}), keepWaiting},
		"its time is up":                    {of(unreachable, trouble{overdue: true}), fail},
		"with a fallback":                   {of(unreachable, trouble{overdue: true, hasFallback: true}), fallBack},
		"a permanent problem":               {of(notFound, trouble{}), fail},
		"a permanent problem after UP":      {of(notFound, trouble{wasUp: true, runWasUp: true}), keepWaiting},
		"a full quota":                      {of(quotaFull, trouble{}), keepWaiting},
		"a quota that took part of a gang":  {of(quotaFull, trouble{partlyCreated: true}), rollBack},
		"an outage while creating":          {of(apiDown, trouble{partlyCreated: true}), keepWaiting},
		"a lost pod":                        {of(evicted, trouble{podEnded: true}), fail},
		"a lost pod that may be replaced":   {of(evicted, trouble{podEnded: true, replaceable: true}), replacePod},
		"replacements that keep being lost": {of(evicted, trouble{podEnded: true, replaceable: true, overdue: true}), fail},
		"a lost pod, with a fallback":       {of(evicted, trouble{podEnded: true, hasFallback: true}), fallBack},
		"the same after UP":                 {of(evicted, trouble{podEnded: true, hasFallback: true, wasUp: true, runWasUp: true}), fail},
		"an exit, with a fallback":          {of(exited, trouble{podEnded: true, hasFallback: true}), fail},

		"a loss before the first UP":           {of(evicted, trouble{podEnded: true, isLoss: true, mayRestart: true, hasFallback: true}), restart},
		"an error before the first UP":         {of(exited, trouble{podEnded: true, mayRestart: true}), fail},
		"an error after it":                    {of(exited, trouble{podEnded: true, mayRestart: true, wasUp: true, runWasUp: true}), restart},
		"a restart that finds no room":         {of(noRoom, trouble{overdue: true, wasUp: true, hasFallback: true, mayRestart: true}), fallBack},
		"a loss past the budget, in a restart": {of(evicted, trouble{podEnded: true, isLoss: true, wasUp: true, hasFallback: true}), fail},
		"a pod that can never be made good":    {of(evicted, trouble{podEnded: true, replaceable: true, lasting: true, wasUp: true, runWasUp: true}), fail},
	} {
		assert.Equal(t, tc.want, policy(tc.trouble), name)
	}
}
