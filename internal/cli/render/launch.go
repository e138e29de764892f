package render

import (
	"context"
	"io"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/client"
)

// Launch shows a launch as it goes: live on a terminal, and otherwise in plain lines. It is safe for concurrent use.
type Launch struct {
	mu      sync.Mutex
	lines   progress
	cluster *musterv1.Cluster
	// described is the last answer about the cluster's progress, and `asked` is when it came.
	described *musterv1.DescribeClusterResponse
	asked     time.Time
}

// NewLaunch also returns the writer to use in place of stderr, which keeps clear of the live view.
func NewLaunch(w, stderr io.Writer, cluster *musterv1.Cluster) (*Launch, io.Writer) {
	s := screenOn(w)
	if s != nil {
		w, stderr = s.above(w), s.above(stderr)
	}
	return &Launch{lines: progress{w: w, now: time.Now, screen: s}, cluster: cluster}, stderr
}

// Update takes the next status, and reports whether the launch is over.
func (v *Launch) Update(cluster *musterv1.Cluster) (over bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cluster = cluster
	return v.lines.update(cluster)
}

// Report takes the progress that ask finds for the latest status, which may be nil.
func (v *Launch) Report(ask func(*musterv1.Cluster) *musterv1.DescribeClusterResponse) {
	v.mu.Lock()
	cluster := v.cluster
	v.mu.Unlock()
	if answer := ask(cluster); answer != nil && !client.Launched(answer.GetCluster()) && !client.Doomed(answer.GetCluster()) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.described, v.asked = answer, time.Now()
		v.lines.report(answer.GetProgress())
	}
}

// Animate keeps the live view up to date, if there is one, until the context ends.
func (v *Launch) Animate(ctx context.Context) {
	s := v.lines.screen
	if s == nil {
		return
	}
	_ = wait.PollUntilContextCancel(ctx, spinnerStep, false, func(context.Context) (bool, error) {
		v.mu.Lock()
		view := dashboard{cluster: v.cluster}
		if since := time.Since(v.asked); since < client.ProgressTimeout {
			view = dashboard{cluster: v.described.GetCluster(), progress: v.described.GetProgress(), since: since}
		}
		v.mu.Unlock()
		view.columns, _ = s.size()
		s.draw(view.rows())
		return false, nil
	})
}

// Conclude prints the outcome, once every other call has returned. The progress may be nil.
func (v *Launch) Conclude(final *musterv1.Progress) { v.lines.conclude(v.cluster, final) }
