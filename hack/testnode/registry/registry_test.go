package registry

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What containerd makes of the images and the refusals is tested in test/harness/node.

func get(ctx context.Context, r *Registry, path string) int {
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/v2/"+path, nil))
	return answer.Code
}

func TestUnknownThings(t *testing.T) {
	r := New(nil, nil)
	for _, path := range []string{
		"busybox/manifests/" + MissingTag, "busybox/blobs/sha256:00", "busybox/tags/list",
		"slow/manifests/latest", "flaky/often/manifests/latest",
	} {
		assert.Equal(t, http.StatusNotFound, get(t.Context(), r, path), path)
	}
}

func TestFlakyCountsEachRepositoryApart(t *testing.T) {
	r := New(nil, nil)
	for _, want := range []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable, http.StatusOK, http.StatusOK} {
		assert.Equal(t, want, get(t.Context(), r, "flaky/2/a/manifests/latest"))
		assert.Equal(t, want, get(t.Context(), r, "flaky/2/b/manifests/latest"))
	}
}

func TestSlowDelaysOnlyALayerThatNoOtherImageHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(nil, nil)
		img := r.image("slow/90/a", "slow")
		require.NotContains(t, r.image("slow/90/b", "slow").blobs, img.ownLayer)
		began := time.Now()
		for digest := range img.blobs {
			assert.Equal(t, http.StatusOK, get(t.Context(), r, "slow/90/a/blobs/"+digest))
		}
		assert.Equal(t, 90*time.Second, time.Since(began))
	})
}

func TestHangOutlastsTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		get(ctx, New(nil, nil), "hang/manifests/latest")
		assert.Error(t, ctx.Err())
	})
}

func TestPushMovesTheTagAndKeepsOlderDigests(t *testing.T) {
	r := New(nil, nil)
	first, second := r.Push("app", "first"), r.Push("app", "second")
	require.NotEqual(t, first, second)
	assert.Equal(t, second, r.image("app", "app").index)
	assert.Equal(t, http.StatusOK, get(t.Context(), r, "app/manifests/"+first))
}
