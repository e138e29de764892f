package crd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/meta"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestWhenAResourceIsStale(t *testing.T) {
	now := time.Now()
	longAgo := now.Add(-time.Hour)
	since := func(then time.Time, reason string) *musterv1.Staleness {
		return &musterv1.Staleness{Since: timestamppb.New(then), Reason: reason}
	}
	after := func(s status, began time.Time, report *musterv1.Freshness) status {
		return s.withOutlook(new(outlookOf(report, began, now)), "ml")
	}
	isStale := func(s status) bool { return meta.IsStatusConditionTrue(s.Conditions, stale) }
	blind := &musterv1.Freshness{Staleness: since(longAgo, "blind: first try")}

	up := after(status{ClusterUID: "a", State: "STATE_UP", Current: 1}, longAgo, nil)
	assert.True(t, meta.IsStatusConditionFalse(up.Conditions, stale))
	assert.Equal(t, up, after(up, longAgo, &musterv1.Freshness{Staleness: since(now, "blind")}), "a moment's doubt")
	assert.Equal(t, up, after(up, now, blind), "a launcher that has just started")
	for namespace, want := range map[string]bool{"ml": true, "other": false} {
		assert.Equal(t, want, isStale(after(up, longAgo, &musterv1.Freshness{Namespaces: map[string]*musterv1.Staleness{namespace: blind.Staleness}})))
	}

	marked := after(up, longAgo, blind)
	assert.True(t, isStale(marked))
	assert.True(t, isStale(marked.withCluster(&musterv1.Cluster{Uid: "a"}, "epoch")))
	assert.Equal(t, marked, after(marked, now, blind), "a restart clears nothing")
	assert.Equal(t, marked, after(marked, longAgo, &musterv1.Freshness{Staleness: since(longAgo, "blind: second try")}), "details cost no write")
	assert.Contains(t, after(marked, longAgo, &musterv1.Freshness{Staleness: since(longAgo, "absent")}).Conditions[0].Message, "absent")
	assert.False(t, isStale(after(marked, longAgo, nil)))

	assert.False(t, isStale(after(status{ClusterUID: "a", State: "STATE_FAILED"}, longAgo, blind)), "it has no pods")
	assert.Empty(t, after(status{}, longAgo, blind).Conditions, "it has no cluster")
}
