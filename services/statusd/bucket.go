package statusd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/work"
)

const (
	bucketName     = "MUSTER_STATUS"
	bucketSubjects = "$KV." + bucketName + "."
	writesAtOnce   = 8
)

// bucket copies statuses to the KV bucket, from which NATS republishes them on muster.status.>.
type bucket struct {
	js     jetstream.JetStream
	logger *zap.Logger
	queue  work.Queue

	mu     sync.Mutex
	latest map[string]*musterv1.Cluster
}

func newBucket(js jetstream.JetStream, logger *zap.Logger) *bucket {
	return &bucket{js: js, logger: logger, queue: work.NewQueue(), latest: map[string]*musterv1.Cluster{}}
}

func (b *bucket) add(status *musterv1.Cluster) {
	key := status.GetNamespace() + "." + status.GetName()
	b.mu.Lock()
	b.latest[key] = status
	b.mu.Unlock()
	b.queue.Add(key)
}

// open creates the bucket if it is missing.
func (b *bucket) open(ctx context.Context) (jetstream.KeyValue, error) {
	kv, err := b.js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: bucketName, Description: "The latest status of each Muster cluster",
			RePublish: &jetstream.RePublish{Source: bucketSubjects + ">", Destination: "muster.status.>"},
		})
	}
	return kv, err
}

func (b *bucket) run(ctx context.Context) { b.queue.Run(ctx, writesAtOnce, b.logger, b.flush) }

// flush writes only over a lower revision, so that no reader sees one go back.
func (b *bucket) flush(ctx context.Context, key string) error {
	b.mu.Lock()
	status := b.latest[key]
	b.mu.Unlock()
	kv, err := b.open(ctx)
	if err != nil {
		return err
	}
	var replaces uint64
	switch entry, err := kv.Get(ctx, key); {
	case err == nil:
		var stored musterv1.Cluster
		if proto.Unmarshal(entry.Value(), &stored) == nil && stored.GetRevision() >= status.GetRevision() {
			return nil
		}
		replaces = entry.Revision()
	case !errors.Is(err, jetstream.ErrKeyNotFound):
		return fmt.Errorf("read %s: %w", bucketName, err)
	}
	data, err := proto.Marshal(cluster.WithoutLogTail(status))
	if err == nil {
		_, err = kv.Update(ctx, key, data, replaces)
	}
	return err
}
