// Package samples carries the watcher's samples of slow pods to statusd. They hold containers' output and are
// soon out of date, so they go over plain NATS and are never stored.
package samples

import (
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/podmuster/muster/internal/store/storev1"
)

const (
	subject = "muster.samples"
	keptFor = 5 * time.Minute
)

// Publish sends a sample to every statusd.
func Publish(conn *nats.Conn, sample *storev1.Sample) error {
	data, err := proto.Marshal(sample)
	if err != nil {
		return err
	}
	return conn.Publish(subject, data)
}

// Latest holds each cluster's last sample.
type Latest struct {
	subscription *nats.Subscription
	byCluster    *cache.Expiring
}

// Subscribe collects samples until Close.
func Subscribe(conn *nats.Conn) (l *Latest, err error) {
	l = &Latest{byCluster: cache.NewExpiring()}
	l.subscription, err = conn.Subscribe(subject, func(message *nats.Msg) {
		if sample := (&storev1.Sample{}); proto.Unmarshal(message.Data, sample) == nil {
			l.byCluster.Set(sample.GetClusterUid(), sample, keptFor)
		}
	})
	return l, err
}

// Of returns a cluster's last sample, or nil.
func (l *Latest) Of(clusterUID string) *storev1.Sample {
	found, _ := l.byCluster.Get(clusterUID)
	sample, _ := found.(*storev1.Sample)
	return sample
}

// Close fails only if the connection is closed, which has the same effect.
func (l *Latest) Close() { _ = l.subscription.Unsubscribe() }
