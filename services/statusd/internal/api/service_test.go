package api

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/internal/fold"
)

func TestListsShowFullPagesOfWhatTheCallerMaySee(t *testing.T) {
	w := newWorld(t, "db/a", "ml/a", "ml/b", "ml/c", "web/a")
	pages := func(user string, request *musterv1.ListClustersRequest) (pages []string) {
		for request.PageSize = 2; ; {
			page, err := w.as(user).ListClusters(t.Context(), request)
			require.NoError(t, err)
			var keys []string
			for _, cluster := range page.GetClusters() {
				keys = append(keys, fold.KeyOf(cluster).String())
			}
			pages = append(pages, strings.Join(keys, " "))
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return pages
			}
		}
	}
	assert.Equal(t, []string{"db/a ml/a", "ml/b ml/c", "web/a"}, pages("admin", &musterv1.ListClustersRequest{}))
	assert.Equal(t, []string{"ml/a ml/b", "ml/c"}, pages("reader", &musterv1.ListClustersRequest{}))
	assert.Equal(t, []string{""}, pages("writer", &musterv1.ListClustersRequest{}))
	assert.Equal(t, []string{"ml/a ml/c"}, pages("reader", &musterv1.ListClustersRequest{Namespace: "ml", LabelSelector: "name!=b"}))
	assert.Equal(t, []string{""}, pages("admin", &musterv1.ListClustersRequest{States: []musterv1.State{musterv1.State_STATE_UP}}))

	for want, request := range map[string]*musterv1.ListClustersRequest{
		"invalid_argument: labelSelector": {LabelSelector: "a=b=c"},
		"invalid_argument: pageSize":      {PageSize: -1},
		"invalid_argument: pageToken":     {Namespace: "ml", PageToken: base64.RawURLEncoding.EncodeToString([]byte("db/a"))},
		"permission_denied":               {Namespace: "db"},
	} {
		_, err := w.as("reader").ListClusters(t.Context(), request)
		assert.ErrorContains(t, err, want)
	}
}

func TestARefusedReadSaysWhy(t *testing.T) {
	w := newWorld(t, "ml/a")
	for _, test := range []struct {
		user, name, epoch string
		want              connect.Code
	}{
		{"stranger", "a", "", connect.CodeUnauthenticated},
		{"writer", "a", "", connect.CodePermissionDenied},
		{"writer", "absent", "", connect.CodePermissionDenied},
		{"reader", "absent", "", connect.CodeNotFound},
		{"reader", "A", "", connect.CodeInvalidArgument},
		{"reader", "a", "of-a-lost-log", connect.CodeFailedPrecondition},
	} {
		_, err := w.as(test.user).GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: "ml", Name: test.name, Epoch: test.epoch})
		assert.Equal(t, test.want, connect.CodeOf(err), "%+v", test)
	}
}

func TestAWatchLeavesOutOtherNamespaces(t *testing.T) {
	w := newWorld(t, "db/a", "ml/a")
	stream, err := w.as("reader").WatchClusters(t.Context(), &musterv1.WatchClustersRequest{})
	require.NoError(t, err)
	w.launch("web/a")
	w.launch("ml/b")
	for _, want := range []string{"ml/a", "ml/b"} {
		require.True(t, stream.Receive(), stream.Err())
		assert.Equal(t, want, fold.KeyOf(stream.Msg().GetCluster()).String())
	}
}

func TestALogTailNeedsTheRightToReadLogs(t *testing.T) {
	status := &musterv1.Cluster{Namespace: "ml", Diagnosis: &musterv1.Diagnosis{LogTail: "output"}}
	for user, want := range map[string]string{"admin": "output", "reader": ""} {
		who, err := gate{reviewer: reviewer(t), logger: zap.NewNop()}.admit(&http.Request{Header: http.Header{"Authorization": {"Bearer " + user}}})
		require.NoError(t, err)
		shown, err := scope("ml").redact(context.WithValue(t.Context(), callerKey{}, who), status)
		require.NoError(t, err)
		assert.Equal(t, want, shown.GetDiagnosis().GetLogTail(), user)
	}
	assert.Equal(t, "output", status.GetDiagnosis().GetLogTail(), "the shared status was changed")
}

func TestAWriterWhoMayNotReadLearnsNoStatus(t *testing.T) {
	w := writer{name: "me", key: fold.Key{Namespace: "ml", Name: "a"}}
	status := &musterv1.Cluster{Namespace: "ml", Name: "a", Uid: "u", Owner: "me", Revision: 7, State: musterv1.State_STATE_TERMINATING, Ready: 2}
	receipt := &musterv1.Cluster{Namespace: "ml", Name: "a", Uid: "u"}

	shown, err := w.launched(status, nil)
	require.NoError(t, err)
	assert.True(t, proto.Equal(receipt, shown), shown)

	shown, err = w.terminated(status, nil)
	require.NoError(t, err)
	receipt.State = status.State
	assert.True(t, proto.Equal(receipt, shown), shown)

	_, differentSpec := w.launched(nil, &intake.Failure{Code: connect.CodeAlreadyExists, Err: errors.New("it is UP with another spec")})
	_, sameSpec := w.launched(&musterv1.Cluster{Owner: "someone else"}, nil)
	assert.EqualError(t, differentSpec, "already_exists: the name ml/a is in use")
	assert.EqualError(t, sameSpec, differentSpec.Error())
}

func TestOtherSitesPagesAreRefused(t *testing.T) {
	for _, test := range []struct {
		host, origin           string
		authenticated, refused bool
	}{
		{host: "127.0.0.1:7420"},
		{host: "LOCALHOST:7420", origin: "http://LOCALHOST:7420"},
		{host: "[::1]:7420", origin: "http://other.invalid", refused: true},
		{host: "muster.invalid", origin: "http://muster.invalid", refused: true},
		{host: "muster.invalid", origin: "https://muster.invalid", authenticated: true},
	} {
		answer := httptest.NewRecorder()
		refuseWebPages(http.NotFoundHandler(), test.authenticated).ServeHTTP(answer, &http.Request{Host: test.host, Header: http.Header{"Origin": {test.origin}}})
		assert.Equal(t, test.refused, answer.Code == http.StatusForbidden, "%+v", test)
	}
}
