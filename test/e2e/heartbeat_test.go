package e2e

import (
	"testing"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestAWatchNoticesADeadConnection(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("train", "", muster.Group{Pod: muster.Unplaced})
	proxy := harness.NewProxy(t, u.Server.Address)
	watch := u.CLI("", "status", "-w", "--server", proxy.Address)
	watch.Stdout.Await(t, "INIT")
	// Only a watch can tell of this one, so the watch has begun.
	u.Launch("second", "", muster.Group{Pod: muster.Unplaced})
	watch.Stdout.Await(t, "second")

	proxy.Stall()
	c.Terminate()
	watch.Stderr.Await(t, "no heartbeat")
	proxy.Resume()
	watch.Stdout.Await(t, "TERMINATED")
}
