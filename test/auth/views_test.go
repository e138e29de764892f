package auth

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
)

func TestListsShowOnlyWhatTheCallerMaySee(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(forever)
	for _, suffix := range []string{"1", "2", "3"} {
		s.launch(w.root, parked(w.a, "a"+suffix))
		s.launch(w.root, parked(w.b, "b"+suffix))
	}
	lister := func(namespace string) *user {
		u := w.user()
		w.grant(u, namespace, "list")
		return u
	}
	pages := func(who *user) (all [][]string) {
		request := &v1.ListClustersRequest{PageSize: 2}
		for {
			page, err := s.as(who).ListClusters(t.Context(), request)
			require.NoError(t, err)
			all = append(all, names(page.GetClusters()))
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return all
			}
		}
	}
	inA := lister(w.a)
	assert.Equal(t, [][]string{{"a1", "a2"}, {"a3"}}, pages(inA))
	assert.Equal(t, [][]string{{"b1", "b2"}, {"b3"}}, pages(lister(w.b)))
	assert.Equal(t, [][]string{nil}, pages(w.user()))

	// A full page is the last if only hidden clusters follow, and a token into them shows nothing.
	page, err := s.as(inA).ListClusters(t.Context(), &v1.ListClustersRequest{PageSize: 3})
	require.NoError(t, err)
	assert.Empty(t, page.GetNextPageToken())
	page, err = s.as(inA).ListClusters(t.Context(), &v1.ListClustersRequest{PageToken: base64.RawURLEncoding.EncodeToString([]byte(w.b + "/b1"))})
	require.NoError(t, err)
	assert.Empty(t, page.GetClusters())

	everywhere := lister("")
	s.questions()
	assert.Equal(t, [][]string{{"a1", "a2"}, {"a3", "b1"}, {"b2", "b3"}}, pages(everywhere))
	assert.Len(t, s.questions(), 2, "one review of the token, and one of the right")

	// While Kubernetes is slow to answer about one list, the log is still folded.
	slow, asked, answer := lister(w.b), make(chan struct{}), make(chan struct{})
	s.interpose(func(request string) (*http.Response, error) {
		if strings.Contains(request, `"`+slow.name+`"`) && strings.Contains(request, `"namespace":"`+w.b+`"`) {
			close(asked)
			<-answer
		}
		return nil, nil
	})
	var listing sync.WaitGroup
	c := s.as(slow)
	listing.Go(func() {
		page, err := c.ListClusters(t.Context(), &v1.ListClustersRequest{})
		assert.NoError(t, err)
		assert.Equal(t, []string{"b1", "b2", "b3", "b4"}, names(page.GetClusters()))
	})
	<-asked
	s.launch(w.root, parked(w.b, "b4"))
	close(answer)
	listing.Wait()
}

func TestWatchesFollowTheCallersRights(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(briefly)
	viewer := w.user()
	revoke := w.grant(viewer, w.a, "watch")
	s.launch(w.root, parked(w.b, "hidden"))
	all, one := watch(t, s.as(viewer), ""), watch(t, s.as(viewer), w.a)
	s.launch(w.root, parked(w.b, "hidden-too"))
	s.launch(w.root, parked(w.a, "first"))
	assert.Equal(t, []string{"first"}, names(all.until("first")))
	one.until("first")

	w.grant(viewer, w.b, "watch")
	revoke()
	_, err := one.end()
	assertCode(t, connect.CodePermissionDenied, err)
	inB := s.as(viewer)
	harness.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, methods(w.b, "x")["watch"](t.Context(), inB)) })
	s.launch(w.root, parked(w.a, "second"))
	s.launch(w.root, parked(w.b, "third"))
	assert.NotContains(t, names(all.until("third")), "second")
}

func TestAnIdleWatchEndsWithItsToken(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(briefly)
	viewer := w.userWith("watch")
	all, err := s.as(viewer).WatchClusters(t.Context(), &v1.WatchClustersRequest{Notices: true})
	require.NoError(t, err)
	require.True(t, all.Receive(), all.Err())
	// The API server goes on accepting the token for up to 10 s.
	require.NoError(t, w.kube.CoreV1().ServiceAccounts(w.a).Delete(t.Context(), viewer.account.Name, metav1.DeleteOptions{}))
	_, err = stream{all, t}.end()
	assertCode(t, connect.CodeUnauthenticated, err)
}
