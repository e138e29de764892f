package podlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/text/lines"
)

// openTimeout ends the wait for a node that does not answer.
const openTimeout = 30 * time.Second

// errGone means that the pod or its log no longer exists.
var errGone = errors.New("the log is gone")

// outputError is a failure to write, which ends all reading.
type outputError struct{ error }

func (e outputError) Unwrap() error { return e.error }

// stream is one request for a log. It has copies of what it needs, so it can be used on another goroutine.
type stream struct {
	reader   *Reader
	from     *container
	pod      *corev1.Pod
	instance instance
	options  corev1.PodLogOptions
	cursor   time.Time
	err      error
}

func (r *Reader) stream(c *container, which instance, follow bool) *stream {
	// Timestamps are what lets a broken stream resume without a gap or a repeat.
	options := corev1.PodLogOptions{Container: c.name, Previous: which.earlier, Follow: follow && !which.exited, Timestamps: true}
	if !c.cursor.IsZero() {
		options.SinceTime = &metav1.Time{Time: c.cursor}
	} else if r.Tail >= 0 && which.id == c.tailed {
		options.TailLines = &r.Tail
	}
	return &stream{reader: r, from: c, pod: c.pod, instance: which, options: options, cursor: c.cursor}
}

// read opens the stream at once, and copies it when its turn has come.
func (s *stream) read(ctx context.Context, turn <-chan struct{}) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(openTimeout, func() { cancel(fmt.Errorf("no answer in %s", openTimeout)) })
	body, err := s.open(ctx)
	timer.Stop()
	if turn != nil {
		<-turn
	}
	if s.err = err; err == nil {
		defer body.Close()
		s.err = s.copy(body, s.reader.Output(s.pod, s.options.Container))
	}
}

func (s *stream) open(ctx context.Context) (io.ReadCloser, error) {
	pods := s.reader.Client.CoreV1().Pods(s.pod.Namespace)
	body, err := pods.GetLogs(s.pod.Name, &s.options).Stream(ctx)
	if apierrors.IsForbidden(err) {
		return nil, err
	}
	// A log is asked for by name, and the name may have passed to someone else's pod.
	now, getErr := pods.Get(ctx, s.pod.Name, metav1.GetOptions{})
	switch {
	case getErr == nil && now.UID != s.pod.UID:
		if err == nil {
			_ = body.Close()
		}
		return nil, errGone
	case err != nil && (apierrors.IsNotFound(getErr) || getErr == nil && now.DeletionTimestamp != nil):
		return nil, errGone
	}
	return body, err
}

// copy leaves out the lines up to the cursor, which the API can only do to the second. It drops a
// line that an error cuts short, since the next stream will have all of it.
func (s *stream) copy(body io.Reader, to *lines.Source) error {
	var (
		input     = bufio.NewReaderSize(body, 32<<10)
		repeating = !s.cursor.IsZero()
		stamp     time.Time
	)
	for atStart := true; ; {
		piece, err := input.ReadSlice('\n')
		more, end := errors.Is(err, bufio.ErrBufferFull), errors.Is(err, io.EOF)
		if err != nil && !more && !end {
			return err
		}
		if atStart && len(piece) > 0 {
			var rest []byte
			if stamp, rest = cutStamp(piece); stamp.IsZero() && complaint(piece) {
				return errGone
			}
			if repeating = repeating && !stamp.After(s.cursor); !s.reader.Timestamps {
				piece = rest
			}
		}
		if !repeating {
			_, err := to.Write(piece)
			if err == nil && end {
				err = to.Flush()
			}
			if err != nil {
				return outputError{err}
			}
		}
		if atStart = !more; atStart && stamp.After(s.cursor) {
			s.cursor = stamp
		}
		if end {
			return nil
		}
	}
}

func cutStamp(line []byte) (time.Time, []byte) {
	first, rest, _ := bytes.Cut(line, []byte(" "))
	stamp, err := time.Parse(time.RFC3339Nano, string(first))
	if err != nil {
		return time.Time{}, line
	}
	return stamp, rest
}

// complaint recognizes the errors that the kubelet sends as if they were the log.
func complaint(line []byte) bool {
	for _, start := range []string{"unable to retrieve container logs for ", "failed to try resolving symlinks ", "failed to open log file "} {
		if bytes.HasPrefix(line, []byte(start)) {
			return true
		}
	}
	return false
}
