package web

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

// slowLaunch is long ago, so that a time taken from the browser's clock would show.
const slowLaunch = `{
	"cluster": {
		"namespace": "ml", "name": "train", "uid": "a", "revision": "9", "state": "STATE_INIT", "stage": "STAGE_PULLING",
		"desired": 5000, "ready": 4999, "createTime": "2020-01-01T00:00:00Z", "owner": "<b>ci</b>\u202e",
		"diagnosis": {"cause": "CAUSE_IMAGE_RATE_LIMITED", "class": "CLASS_TRANSIENT", "pod": "train-worker-3210", "exitCode": 0,
			"message": "429 Too Many Requests", "hint": "Use a mirror.", "giveUpTime": "2020-01-01T00:07:30Z"},
		"attempts": [
			{"name": "primary", "startTime": "2020-01-01T00:00:00Z", "endTime": "2020-01-01T00:01:00Z", "stage": "STAGE_SCHEDULING",
				"diagnosis": {"cause": "CAUSE_SCHEDULING_NO_MATCHING_NODE", "message": "no node matches"}},
			{"name": "spot", "startTime": "2020-01-01T00:01:00Z"}]
	},
	"progress": {
		"time": "2020-01-01T00:05:00Z", "elapsed": "300s", "summary": "4999 of 5000 ready; 1 cannot pull",
		"stageTimes": [{"stage": "STAGE_PULLING", "duration": "200s"}],
		"problems": [{"count": 7, "diagnosis": {"cause": "CAUSE_IMAGE_RATE_LIMITED", "message": "429"}, "pods": ["train-worker-3210"]}],
		"slow": {"stage": "STAGE_PULLING", "spent": "200s", "usual": "20s"},
		"activity": {"description": "train-worker-3210 is pulling registry.invalid/app", "startTime": "2020-01-01T00:01:40Z"}
	},
	"history": [{"time": "2020-01-01T00:00:00Z", "state": "STATE_INIT", "stage": "STAGE_CREATING", "attempt": "primary"}]
}`

// gang is up within three minutes, but for one pod that is still pulling.
func gang(size, straggler int, diagnosis *v1.Diagnosis) (pods []*v1.Pod) {
	for rank := range size {
		pod := &v1.Pod{Rank: int32(rank), Name: fmt.Sprint("train-worker-", rank), Node: fmt.Sprint("gpu-", rank/8), Ready: true}
		seconds := []int{5, 1 + rank/200, 4, 20 + rank*7919%60, 15, 20 + rank%9}
		if rank == straggler {
			pod.Ready, pod.Stage, pod.Diagnosis, seconds = false, v1.Stage_STAGE_PULLING, diagnosis, []int{5, 31, 4, 200}
		}
		at := time.Date(2020, 1, 1, 0, 1, 0, 0, time.UTC)
		for i, each := range seconds {
			stage, spent := v1.Stage(i+1), durationpb.New(time.Duration(each)*time.Second)
			pod.Timeline = append(pod.Timeline, &v1.Span{Stage: stage, StartTime: timestamppb.New(at), Duration: spent})
			pod.StageTimes = append(pod.StageTimes, &v1.StageTime{Stage: stage, Duration: spent})
			at = at.Add(spent.AsDuration())
		}
		pods = append(pods, pod)
	}
	return pods
}

func TestClusterOfFiveThousand(t *testing.T) {
	f, page := newFake(t, 0)
	f.change(func() {
		f.description = &v1.DescribeClusterResponse{}
		require.NoError(t, protojson.Unmarshal([]byte(slowLaunch), f.description))
		f.pods = gang(5000, 3210, f.description.GetCluster().GetDiagnosis())
	})
	page.Resize(1200, 1400)
	page.Go(f.URL + "/#/ml/train")
	page.Await("#caption", "5,000 pods. Each line is the worst of 40")
	t.Logf("charted %.0f ms after navigation, in %v elements", page.Eval("performance.now()"), page.Eval(elements))
	assert.Less(t, page.Eval(elements), 2000.0)
	assert.Equal(t, []string{"0s", "1m", "2m", "3m", "4m"}, page.Texts("#axis span"))
	assert.Subset(t, page.Texts("#overview dd"), []string{"Pulling", "5m0s", `<b>ci</b>\u202e`})
	assert.Contains(t, page.Texts("#diagnosis dd"), "0")
	for selector, text := range map[string]string{
		"#diagnosis dl": "Gives upin 2m30s", "#activity": "app (3m20s so far)", "#slow": "Pulling has taken 3m20s, and usually takes 20.0s",
		"#problems": "train-worker-3210 and 6 more", "#attempts": "primary1m0sSchedulingSCHEDULING_NO_MATCHING_NODE", "#legend": "Pulling3m20s",
	} {
		page.Await(selector, text)
	}

	// The straggler has a line in either order.
	page.Eval(`document.querySelector("#lanes").focus()`)
	page.Press(kb.ArrowDown)
	page.Await("#tooltip", "train-worker-3210")
	page.Screenshot("large")
	page.Press(kb.Escape)
	page.AwaitAll("#tooltip")
	page.Eval(`{ const order = document.querySelector("#order"); order.value = "rank"; order.onchange() }`)
	page.Hover(".lane.problem:nth-child(81)")
	page.Await("#tooltip", "train-worker-3210")

	// Progress changes with no new revision, and a redraw leaves the user's selection alone.
	page.Eval(`getSelection().selectAllChildren(document.querySelector("#diagnosis .message"))`)
	f.change(func() {
		progress := f.description.GetProgress()
		progress.Slow, progress.Estimate, progress.Advice = nil, &v1.Estimate{TimeLeft: durationpb.New(95 * time.Second), Launches: 3}, "Pre-pull them."
		progress.Time.Seconds += 10
	})
	page.Await("#overview dl", "about 1m35s, from 3 earlier")
	page.Await("#advice", "Pre-pull")
	assert.Empty(t, page.Texts("#slow"))
	assert.Equal(t, "429 Too Many Requests", page.Eval("getSelection().toString()"))

	f.change(func() {
		f.description.Cluster.State, f.description.Cluster.Revision = v1.State_STATE_FAILED, 10
		f.description.History, f.description.HistoryOmitted = slices.Repeat(f.description.History, 48), 5
		f.pods = f.pods[3200:3264]
	})
	page.Go(f.URL + "/?reloaded#/ml/train")
	page.Await("#caption", "Showing 64 of 5,000 pods")
	page.Await("#history tbody tr:nth-child(17)", "5 more left out")

	// Another launch takes the name.
	f.change(func() {
		f.description.Cluster.State, f.description.Cluster.Uid, f.description.Cluster.Desired = v1.State_STATE_INIT, "b", 1
		f.pods = gang(1, 0, nil)
	})
	page.Hide()
	page.Show()
	page.AwaitAll(".lane .pod", "train-worker-0")
	assert.Empty(t, page.Texts("#caption"))
	page.Resize(360, 1100)
	page.Screenshot("cluster-narrow")
	assert.Equal(t, false, page.Eval(overflows))

	f.change(func() { f.down = true })
	page.Await("#banner", "Connection lost")
	f.change(func() { f.down = false })
	page.AwaitAll("#banner")
}
