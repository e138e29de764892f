package render

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

func TestAScreenNeverWrapsScrollsOrObeysItsText(t *testing.T) {
	var out strings.Builder
	s := &screen{w: &out, coloured: true, size: func() (int, int) { return 10, 4 }}
	s.draw([]row{{red, "\x1b[2J"}, {plain, "漢字漢字漢字"}, {plain, "123456789"}, {plain, "no room"}})
	s.draw([]row{{plain, "a"}})
	text.Say(s.above(&out), "news")
	assert.Equal(t, "\x1b[31m\\x1b[2J\x1b[0m\x1b[K\n漢字漢字…\x1b[K\n123456789\x1b[K\n"+
		"\r\x1b[3Aa\x1b[K\n\x1b[J"+
		"\r\x1b[1A\x1b[Jnews\n", out.String())
}

func TestWrap(t *testing.T) {
	assert.Equal(t, []string{"one two", "aaaaaaa", "…d e f"}, wrap("one two\naaaaaaaaa b c d e f", 7, 3))
}

func TestDashboard(t *testing.T) {
	cluster := starting(1, musterv1.Stage_STAGE_PULLING, nil)
	cluster.Ready = 1
	var lines []string
	for _, r := range (dashboard{cluster: cluster, since: time.Second, columns: 80, progress: &musterv1.Progress{
		Elapsed: durationpb.New(71 * time.Second), Summary: "1 of 2 ready",
		StageTimes: []*musterv1.StageTime{spent(musterv1.Stage_STAGE_CREATING, 1), spent(musterv1.Stage_STAGE_PULLING, 70)},
		Estimate:   &musterv1.Estimate{TimeLeft: durationpb.New(40 * time.Second)},
		Activity:   &musterv1.Activity{Description: "train-worker-1 is pulling app.invalid", Line: "a\nb"},
	}}).rows() {
		lines = append(lines, r.text)
	}
	assert.Equal(t, `INIT · 1m12s elapsed · about 40s left
  ✓ creating         1.0s
  ✓ scheduling
  ✓ preparing
  ⠦ pulling         1m11s
    initializing
    setup
  ██████████░░░░░░░░░░  1 of 2 ready
  train-worker-1 is pulling app.invalid
  │ a b`, strings.Join(lines, "\n"))
}
