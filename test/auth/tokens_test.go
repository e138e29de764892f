package auth

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
)

func TestTokens(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(forever)

	t.Run("a missing or bad token is unauthenticated", func(t *testing.T) {
		for kind, token := range map[string]string{
			"none": "", "nonsense": "nonsense", "cut short": w.root.token[:len(w.root.token)-8],
			"another audience": w.token(w.root, "elsewhere.invalid"), "huge": strings.Repeat("x", 100<<10),
		} {
			for verb, call := range methods(w.a, "x") {
				assertCode(t, connect.CodeUnauthenticated, call(t.Context(), s.as(&user{token: token})), kind, verb)
			}
		}
	})

	t.Run("over gRPC too", func(t *testing.T) {
		transport := &http.Transport{Protocols: &http.Protocols{}}
		transport.Protocols.SetUnencryptedHTTP2(true)
		over := func(token string) client {
			return musterv1connect.NewClusterServiceClient(presenting(t, transport, token), "http://"+s.address, connect.WithGRPC())
		}
		for _, verb := range []string{"list", "watch"} {
			assertCode(t, connect.CodeUnauthenticated, methods(w.a, "x")[verb](t.Context(), over("")), verb)
			assert.NoError(t, methods(w.a, "x")[verb](t.Context(), over(w.root.token)), verb)
		}
	})

	t.Run("the refusal comes before the body", func(t *testing.T) {
		conn, err := net.Dial("tcp", s.address)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: muster.invalid\r\nContent-Type: application/json\r\nContent-Length: 4000000\r\n\r\n",
			musterv1connect.ClusterServiceLaunchClusterProcedure)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode)
		assert.Equal(t, "Bearer", response.Header.Get("WWW-Authenticate"))
	})

	t.Run("what needs no token, and what a token does not excuse", func(t *testing.T) {
		const list = "POST " + musterv1connect.ClusterServiceListClustersProcedure
		for _, c := range []struct {
			call, token, header, value string
			want                       int
		}{
			{call: "GET /healthz", want: http.StatusOK},
			{call: "GET /readyz", want: http.StatusOK},
			{call: "GET /metrics", want: http.StatusOK},
			{call: "POST /grpc.health.v1.Health/Check", want: http.StatusOK},
			{call: "POST /grpc.reflection.v1.ServerReflection/ServerReflectionInfo", want: http.StatusUnauthorized},
			{call: list, token: w.root.token, want: http.StatusOK},
			{call: list, token: w.root.token, header: "Origin", value: "https://muster.invalid", want: http.StatusOK},
			{call: list, token: w.root.token, header: "Origin", value: "https://other.invalid", want: http.StatusForbidden},
			{call: list, token: w.root.token, header: "Impersonate-User", value: "intern", want: http.StatusForbidden},
		} {
			method, path, _ := strings.Cut(c.call, " ")
			request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.address+path, strings.NewReader("{}"))
			require.NoError(t, err)
			request.Host = "muster.invalid"
			request.Header.Set("Content-Type", "application/json")
			if c.header != "" {
				request.Header.Set(c.header, c.value)
			}
			response, err := presenting(t, &http.Transport{}, c.token).Do(request)
			require.NoError(t, err)
			response.Body.Close()
			assert.Equal(t, c.want, response.StatusCode, "%s %s %s", c.call, c.header, c.value)
		}
	})

	t.Run("many calls ask once, about the whole identity", func(t *testing.T) {
		reader := w.userWith("list")
		c := s.as(reader)
		s.questions()
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() { assert.NoError(t, methods(w.a, "x")["list"](t.Context(), c)) })
		}
		calls.Wait()
		asked := s.questions()
		require.Len(t, asked, 2)
		for _, part := range []string{reader.name, string(reader.account.UID), `"system:serviceaccounts"`, "authentication.kubernetes.io/credential-id"} {
			assert.Contains(t, asked[1], part)
		}
	})

	t.Run("trouble with Kubernetes is unavailable, and is not remembered", func(t *testing.T) {
		for _, broken := range []string{"tokenreviews", "subjectaccessreviews"} {
			writer := w.userWith("create", "delete", "get", "list", "watch")
			for _, fail := range []func(string) (*http.Response, error){
				func(string) (*http.Response, error) { return nil, errors.New("no route") },
				func(request string) (*http.Response, error) {
					return &http.Response{StatusCode: http.StatusInternalServerError, Body: io.NopCloser(strings.NewReader(request))}, nil
				},
			} {
				s.interpose(func(request string) (*http.Response, error) {
					if strings.Contains(request, broken) {
						return fail(request)
					}
					return nil, nil
				})
				for verb, call := range methods(w.a, "x") {
					assertCode(t, connect.CodeUnavailable, call(t.Context(), s.as(writer)), broken, verb)
				}
			}
			s.interpose(nil)
			page, err := s.as(writer).ListClusters(t.Context(), &v1.ListClustersRequest{Namespace: w.a})
			require.NoError(t, err)
			assert.Empty(t, page.GetClusters())
			logged := fmt.Sprint(s.logs.AllUntimed())
			for _, entry := range s.logs.All() {
				logged += fmt.Sprint(entry.ContextMap())
			}
			assert.Contains(t, logged, "no route")
			assert.NotContains(t, logged, writer.token[:100])
		}
	})
}
