package podlog

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/internal/text/lines"
)

var running = []*corev1.Pod{{
	ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "a", UID: "u1"},
	Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
		{Name: "main", ContainerID: "c1", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}},
}}

// readerOf reads from an API server at which the pod's name belongs to uid.
func readerOf(t *testing.T, uid string, log http.HandlerFunc) (*Reader, *strings.Builder) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/log") {
			log(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"uid": %q}}`, uid)
	}))
	t.Cleanup(api.Close)
	var got strings.Builder
	out := lines.NewOutput(&got, false)
	return &Reader{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL}), Tail: -1, Warn: t.Logf,
		Output: func(*corev1.Pod, string) *lines.Source { return out.Source("") },
	}, &got
}

func TestBrokenStreamResumes(t *testing.T) {
	const one = "2026-01-15T10:00:00.1Z one\n"
	long := strings.Repeat("x", 100<<10)
	var calls atomic.Int32
	ended := make(chan struct{})
	r, got := readerOf(t, "u1", func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			fmt.Fprint(w, one, "2026-01-15T10:00:00.2Z ", long[:70<<10])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		assert.Equal(t, "2026-01-15T10:00:00Z", r.FormValue("sinceTime"))
		fmt.Fprint(w, one, "2026-01-15T10:00:00.2Z ", long, "\n")
		close(ended)
	})
	require.NoError(t, r.Follow(t.Context(), running, Source{Pods: func() []*corev1.Pod { return running }, Ended: ended}, 1))
	assert.Equal(t, "one\n…\n", strings.Replace(got.String(), long, "…", 1))
	assert.True(t, r.Has("a", "main"))
}

func TestLogThatIsGone(t *testing.T) {
	for uid, log := range map[string]string{
		"u1":           "unable to retrieve container logs for containerd://c1",
		"someone else": "2026-01-15T10:00:00.1Z another pod's line\n",
	} {
		r, got := readerOf(t, uid, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, log) })
		failures, err := r.Read(t.Context(), running)
		require.NoError(t, err)
		assert.Zero(t, failures)
		assert.Empty(t, got.String())
		assert.False(t, r.Has("a", "main"))
	}
}
