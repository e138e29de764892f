package chaos

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/test/chaos/audit"
)

const (
	// watchLength is how long the watch stays with one statusd.
	watchLength    = 700 * time.Millisecond
	readTimeout    = 500 * time.Millisecond
	listInterval   = 2 * time.Second
	glanceInterval = 250 * time.Millisecond
)

// api is the clients of the two statusd, with all that they were told.
type api struct {
	clients [replicas]musterv1connect.ClusterServiceClient
	turn    atomic.Int64
	// news holds what is worth reading back from the other statusd. Only the latest matters.
	news chan *musterv1.Cluster

	answers, watch, reads journal[audit.Sighting]
	lists                 [replicas]journal[audit.Sighting]
	readings              journal[audit.Reading]
	// latest holds the watch's last status for each fold.Key.
	latest sync.Map
	// epochs has a key for each epoch that a response named.
	epochs sync.Map
}

func newAPI(servers []*process) *api {
	a := &api{news: make(chan *musterv1.Cluster, 8)}
	for i, server := range servers {
		a.clients[i] = musterv1connect.NewClusterServiceClient(direct, "http://"+server.address)
	}
	return a
}

// any spreads the calls over the replicas.
func (a *api) any() int { return int(a.turn.Add(1) % replicas) }

type answer interface {
	GetCluster() *musterv1.Cluster
	GetEpoch() string
	GetStaleness() *musterv1.Staleness
}

// reading takes a response that has just come.
func reading(view string, asked time.Time, staleness *musterv1.Staleness) audit.Reading {
	return audit.Reading{View: view, Asked: asked, Answered: time.Now(), Stale: staleness.GetReason()}
}

func (a *api) acknowledged(key fold.Key, asked time.Time, response answer) {
	a.readings.add(reading("an answer", asked, response.GetStaleness()))
	// A statusd that cannot read the log still passes the launcher's answer on, with no epoch.
	if epoch := response.GetEpoch(); epoch != "" {
		a.epochs.Store(epoch, nil)
	}
	a.answers.add(audit.Sighting{Key: key, Status: response.GetCluster()})
	a.announce(response.GetCluster())
}

func (a *api) announce(status *musterv1.Cluster) {
	select {
	case a.news <- status:
	default:
	}
}

func (a *api) watched(key fold.Key) *musterv1.Cluster {
	value, _ := a.latest.Load(key)
	status, _ := value.(*musterv1.Cluster)
	return status
}

// follow is one watch of everything, which keeps resuming on the other statusd.
func (a *api) follow(ctx context.Context) {
	var after uint64
	for replica := 0; sleep(ctx, pollInterval); replica++ {
		ctx, cancel := context.WithTimeout(ctx, watchLength)
		asked := time.Now()
		if stream, err := a.clients[replica%replicas].WatchClusters(ctx, &musterv1.WatchClustersRequest{AfterRevision: after, Notices: true}); err == nil {
			for stream.Receive() {
				a.readings.add(reading("the watch", asked, stream.Msg().GetStaleness()))
				if status := stream.Msg().GetCluster(); status != nil {
					after = status.GetRevision()
					a.epochs.Store(stream.Msg().GetEpoch(), nil)
					a.watch.add(audit.Sighting{Key: fold.KeyOf(status), Status: status})
					a.latest.Store(fold.KeyOf(status), status)
					a.announce(status)
				}
			}
			stream.Close()
		}
		cancel()
	}
}

// readBack asks both statusd for what was just written or seen, with the highest revision that it knows.
func (a *api) readBack(ctx context.Context) {
	var known uint64
	for {
		var news *musterv1.Cluster
		select {
		case news = <-a.news:
		case <-ctx.Done():
			return
		}
		for _, client := range a.clients {
			known = max(known, news.GetRevision())
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			asked := time.Now()
			response, err := client.GetCluster(ctx, &musterv1.GetClusterRequest{Namespace: news.GetNamespace(), Name: news.GetName(), MinRevision: known})
			cancel()
			if err == nil {
				a.readings.add(reading("the reader", asked, response.GetStaleness()))
			}
			if err == nil || connect.CodeOf(err) == connect.CodeNotFound {
				a.reads.add(audit.Sighting{Key: fold.KeyOf(news), Status: response.GetCluster(), AsOf: known})
				known = max(known, response.GetCluster().GetRevision())
			}
		}
	}
}

// list reads every cluster from one statusd, in pages small enough that there are several.
func (a *api) list(ctx context.Context, replica int) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := &musterv1.ListClustersRequest{PageSize: 64}
	for {
		page, err := a.clients[replica].ListClusters(ctx, request)
		if err != nil {
			return err
		}
		a.epochs.Store(page.GetEpoch(), nil)
		for _, status := range page.GetClusters() {
			a.lists[replica].add(audit.Sighting{Key: fold.KeyOf(status), Status: status, AsOf: page.GetRevision()})
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return nil
		}
	}
}

func (a *api) keepListing(ctx context.Context) {
	for replica := 0; sleep(ctx, listInterval); replica++ {
		// A statusd may well be down.
		_ = a.list(ctx, replica%replicas)
	}
}

// glance asks one statusd how far it has got, and whether it is stale.
func (a *api) glance(ctx context.Context, replica int) (audit.Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := time.Now()
	page, err := a.clients[replica].ListClusters(ctx, &musterv1.ListClustersRequest{PageSize: 1})
	seen := reading(fmt.Sprint("statusd-", replica), asked, page.GetStaleness())
	seen.Revision, seen.HasRevision = page.GetRevision(), true
	return seen, err
}

func (a *api) keepGlancing(ctx context.Context, replica int) {
	for sleep(ctx, glanceInterval) {
		if seen, err := a.glance(ctx, replica); err == nil {
			a.readings.add(seen)
		}
	}
}

func (a *api) views() []audit.View {
	return []audit.View{
		{Name: "an answer", Sightings: a.answers.all()},
		{Name: "the watch", Order: audit.Rising, Converges: true, Sightings: a.watch.all()},
		{Name: "the reader", Order: audit.PerName, Sightings: a.reads.all()},
		{Name: "statusd-0", Converges: true, Sightings: a.lists[0].all()},
		{Name: "statusd-1", Converges: true, Sightings: a.lists[1].all()},
	}
}
