// Package samples carries the watcher's looks at slow pods to statusd. They hold containers' output and are
// soon out of date, so they go over plain NATS and are never stored.
package samples

import (
	"cmp"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/internal/store/storev1"
)

const (
	subject = "muster.samples"
	// keptFor is the least time that a sample is kept, and half the most.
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

	mu            sync.Mutex
	recent, older map[string]*storev1.Sample
	rotated       time.Time
}

// Subscribe collects samples until Close.
func Subscribe(conn *nats.Conn) (l *Latest, err error) {
	l = &Latest{}
	l.subscription, err = conn.Subscribe(subject, func(message *nats.Msg) {
		sample := &storev1.Sample{}
		if proto.Unmarshal(message.Data, sample) != nil {
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if time.Since(l.rotated) > keptFor {
			l.recent, l.older, l.rotated = map[string]*storev1.Sample{}, l.recent, time.Now()
		}
		l.recent[sample.GetClusterUid()] = sample
	})
	return l, err
}

// Of returns a cluster's last sample, or nil.
func (l *Latest) Of(clusterUID string) *storev1.Sample {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.recent[clusterUID], l.older[clusterUID])
}

// Close fails only if the connection is closed, which has the same effect.
func (l *Latest) Close() { _ = l.subscription.Unsubscribe() }
