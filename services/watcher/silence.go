package watcher

import (
	"context"
	"errors"
	"hash/crc64"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// pollsPerSilence is how often the logs are read within the limit. Silence is found up to three polls late.
const pollsPerSilence = 20

// source is a container's log.
type source struct {
	pod       *corev1.Pod
	container string
}

func (s source) key() string { return string(s.pod.UID) + "/" + s.container }

// output is what is known of a gang's logs. It compares their last lines, and so trusts no node's clock.
type output struct {
	// wait is the fold's, which differs for each stretch of being UP.
	wait fold.Wait
	// quietSince is the last time at which the gang may have printed.
	quietSince, nextPoll time.Time
	// marks has a checksum of each log's last line, with that line's time.
	marks map[string]uint64
	// talker is the log that changed last, or else the first that is not empty.
	talker string
}

var errHeard = errors.New("a log has changed")

// hear takes a log's last line, and reports whether it is known to have changed. A log that is new to it may have.
func (o *output) hear(key, line string, now time.Time) (changed bool) {
	mark := crc64.Checksum([]byte(line), crc64.MakeTable(crc64.ISO))
	before, known := o.marks[key]
	if o.marks[key] = mark; !known || before != mark {
		o.quietSince = now
	}
	if changed = known && before != mark; changed || o.talker == "" && line != "" {
		o.talker = key
	}
	return changed
}

// poll reads the log that changed last, and the others only if that one has not changed again.
func (o *output) poll(sources []source, read func(source) (string, error)) {
	var mu sync.Mutex
	listen := func(_ int, s source) error {
		line, err := read(s)
		mu.Lock()
		defer mu.Unlock()
		if err == nil && o.hear(s.key(), line, time.Now()) {
			return errHeard
		}
		return err
	}
	var err error
	if first := slices.IndexFunc(sources, func(s source) bool { return s.key() == o.talker }); first >= 0 {
		err, sources = listen(0, sources[first]), slices.Delete(slices.Clone(sources), first, first+1)
	}
	if err == nil {
		err = kube.InParallel(sources, listen)
	}
	// A log that cannot be read is not silence. The marks of those that were not read will be out of date.
	if err != nil {
		o.quietSince, o.marks = time.Now(), map[string]uint64{o.talker: o.marks[o.talker]}
	}
}

func (l *limits) checkSilence(ctx context.Context, b *batch, record *fold.Record) error {
	uid, wait := record.UID(), record.Limit(musterv1.Limit_LIMIT_SILENCE)
	if wait.Limit == 0 {
		l.heard.Delete(uid)
		return nil
	}
	known, _ := l.heard.Load(uid)
	o, _ := known.(*output)
	if o == nil || o.wait != wait {
		o = &output{wait: wait, quietSince: time.Now(), nextPoll: time.Now(), marks: map[string]uint64{}}
		l.heard.Store(uid, o)
	}
	if !l.reached(uid, o.nextPoll) {
		return nil
	}
	began := time.Now()
	sources, whole := l.sourcesOf(record.Plan(b.basedOn))
	o.poll(sources, func(s source) (string, error) { return kube.LastStampedLine(ctx, l.client, s.pod, s.container) })
	o.nextPoll = time.Now().Add(min(max(wait.Limit/pollsPerSilence, time.Second), time.Minute))
	l.due.AddAt(uid, o.nextPoll)
	if !whole {
		o.quietSince = time.Now()
	}
	if began.Sub(o.quietSince) < wait.Limit {
		return nil
	}
	last := sources[max(slices.IndexFunc(sources, func(s source) bool { return s.key() == o.talker }), 0)]
	return b.logLimit(ctx, musterv1.Limit_LIMIT_SILENCE, b.withLogTail(ctx, last.pod, diagnose.Silent(last.pod, last.container, wait.Limit)))
}

// sourcesOf leaves out injected containers, whose chatter would hide a hang. It reports whether it found every pod that runs.
func (l *limits) sourcesOf(plan *fold.Plan) (sources []source, whole bool) {
	for _, slot := range plan.Slots {
		if slot.State.GetCompleted() {
			continue
		}
		pod, ok := l.pods.Get(plan.Status.GetNamespace(), slot.Name)
		if !ok || string(pod.UID) != slot.UID {
			return nil, false
		}
		for container := range strings.SplitSeq(pod.Annotations[podmeta.AnnotationContainers], ",") {
			sources = append(sources, source{pod, container})
		}
	}
	return sources, len(sources) > 0
}
