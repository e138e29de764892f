package cli

import (
	"context"
	"io"
	"sync"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
)

const (
	// Progress changes without an event, so it is asked for: each second, and soon after a new status.
	progressEvery   = time.Second
	progressGap     = 100 * time.Millisecond
	progressTimeout = 3 * time.Second
)

// launchView shows a launch as it goes: live on a terminal, and otherwise in plain lines.
type launchView struct {
	// rpc does not note staleness, which the watch does.
	rpc    musterv1connect.ClusterServiceClient
	screen *screen

	mu      sync.Mutex
	lines   *progress
	cluster *musterv1.Cluster
	// described is the last answer that is of our cluster, and `asked` is when it came.
	described *musterv1.DescribeClusterResponse
	asked     time.Time
}

// followLaunch returns the status that ended the launch, once it has printed the outcome.
func (c *client) followLaunch(ctx context.Context, w io.Writer, cluster *musterv1.Cluster) (*musterv1.Cluster, error) {
	v := &launchView{
		rpc: musterv1connect.NewClusterServiceClient(c.client(), c.url), screen: screenOn(w),
		lines: &progress{w: w, now: time.Now}, cluster: cluster,
	}
	if v.screen != nil {
		v.lines.w, v.lines.screen, c.stderr = v.screen.above(w), v.screen, v.screen.above(c.stderr)
	}
	showing, stop := context.WithCancel(ctx)
	changed := make(chan struct{}, 1)
	var helpers sync.WaitGroup
	helpers.Go(func() { v.poll(showing, changed) })
	if v.screen != nil {
		helpers.Go(func() { v.animate(showing) })
	}
	cluster, err := c.follow(ctx, cluster, func(next *musterv1.Cluster) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.cluster = next
		select {
		case changed <- struct{}{}:
		default:
		}
		return v.lines.update(next)
	})
	stop()
	helpers.Wait()
	if err == nil {
		v.lines.conclude(cluster, v.describe(ctx, cluster).GetProgress())
	}
	return cluster, err
}

// describe returns nil if there is no answer. The outcome does not depend on it, and the watch reports a lost server.
func (v *launchView) describe(ctx context.Context, cluster *musterv1.Cluster) *musterv1.DescribeClusterResponse {
	ctx, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	answer, err := v.rpc.DescribeCluster(ctx, &musterv1.DescribeClusterRequest{
		Namespace: cluster.GetNamespace(), Name: cluster.GetName(), MinRevision: cluster.GetRevision(),
	})
	if err != nil || answer.GetCluster().GetUid() != cluster.GetUid() {
		return nil
	}
	return answer
}

func (v *launchView) poll(ctx context.Context, changed <-chan struct{}) {
	for ctx.Err() == nil {
		v.mu.Lock()
		cluster := v.cluster
		v.mu.Unlock()
		answer := v.describe(ctx, cluster)
		v.mu.Lock()
		if answer != nil && !launched(answer.GetCluster()) && !abandoned(answer.GetCluster()) {
			v.described, v.asked = answer, time.Now()
			v.lines.report(answer.GetProgress())
		}
		v.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-changed:
			time.Sleep(progressGap)
		case <-time.After(progressEvery):
		}
	}
}

func (v *launchView) animate(ctx context.Context) {
	ticker := time.NewTicker(spinnerStep)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		v.mu.Lock()
		view := dashboard{cluster: v.cluster}
		if v.described != nil && time.Since(v.asked) < progressTimeout {
			view = dashboard{cluster: v.described.GetCluster(), progress: v.described.GetProgress(), since: time.Since(v.asked)}
		}
		v.mu.Unlock()
		view.columns, _ = v.screen.size()
		v.screen.draw(view.rows())
	}
}
