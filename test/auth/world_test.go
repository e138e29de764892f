// Package auth tests who may do what, against a real API server's tokens, certificates and RBAC.
// The services run in this process.
package auth

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/services/watcher"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/inprocess"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	// briefly and forever are how long statusd may reuse an answer.
	briefly = 200 * time.Millisecond
	forever = time.Hour
)

// TestMain keeps the command line away from the developer's own server and Kubernetes cluster.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"KUBECONFIG": os.DevNull, "KUBERNETES_SERVICE_HOST": "", "MUSTER_SERVER": "", "MUSTER_TOKEN": "", "MUSTER_NAMESPACE": ""} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	// The tests mostly wait, so more than one for each core can run. The command line still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	m.Run()
}

// world is a Muster that serves two namespaces, of which a sorts first.
type world struct {
	t       *testing.T
	kube    kubernetes.Interface
	a, b    string
	natsURL string
	// identity has only the rights that an installed statusd has.
	identity *user
	// root may do anything in both namespaces.
	root  *user
	users atomic.Int32
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, kube: node.Client(t)}
	one, other := node.Namespace(t), node.Namespace(t)
	w.a, w.b = min(one, other), max(one, other)
	w.natsURL = "nats://" + inprocess.NATS(t)

	w.identity = w.user()
	w.bind(w.identity, "", rbacv1.PolicyRule{
		APIGroups: []string{"authentication.k8s.io", "authorization.k8s.io"}, Resources: []string{"tokenreviews", "subjectaccessreviews"}, Verbs: []string{"create"},
	})
	w.bind(w.identity, "kube-system", rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{"extension-apiserver-authentication"}, Verbs: []string{"get"},
	})
	w.root = w.user()
	for _, namespace := range []string{w.a, w.b} {
		w.grant(w.root, namespace, "create", "delete", "get", "list", "watch", "log")
	}

	config, namespaces := node.Config(t), []string{w.a, w.b}
	launching := w.start(launcher.Name, zap.NewNop(), func(ctx context.Context, env services.Env) error {
		return launcher.Run(ctx, launcher.Config{Env: env, Kubernetes: config, Namespaces: namespaces})
	})
	watching := w.start(watcher.Name, zap.NewNop(), func(ctx context.Context, env services.Env) error {
		return watcher.Run(ctx, watcher.Config{Env: env, Kubernetes: config, Namespaces: namespaces})
	})
	launching.AwaitReady(t)
	watching.AwaitReady(t)
	return w
}

func (w *world) start(name string, logger *zap.Logger, run func(context.Context, services.Env) error) *inprocess.Service {
	conn, err := nats.Connect(w.natsURL)
	require.NoError(w.t, err)
	w.t.Cleanup(conn.Close)
	return inprocess.Start(w.t, name, services.Env{NATS: conn, Logger: logger}, run)
}

// server is a statusd.
type server struct {
	t               *testing.T
	address, tunnel string
	logs            *observer.ObservedLogs

	mu sync.Mutex
	// asked holds the path and body of each of its requests to Kubernetes.
	asked []string
	// intercept, if set, sees each of them first, and may answer it.
	intercept func(request string) (*http.Response, error)
}

func (w *world) statusd(ttl time.Duration, changes ...func(*statusd.Config)) *server {
	core, logs := observer.New(zap.DebugLevel)
	config := statusd.Config{Listener: harness.Listen(w.t), Tunnel: harness.Listen(w.t), AuthTTL: ttl, Auth: rest.AnonymousClientConfig(node.Config(w.t))}
	s := &server{t: w.t, address: config.Listener.Addr().String(), tunnel: config.Tunnel.Addr().String(), logs: logs}
	config.Auth.BearerToken, config.Auth.ContentType = w.identity.token, "application/json"
	config.Auth.Wrap(s.record)
	for _, change := range changes {
		change(&config)
	}
	w.start(statusd.Name, zap.New(core), func(ctx context.Context, env services.Env) error {
		config.Env = env
		return statusd.Run(ctx, config)
	}).AwaitReady(w.t)
	return s
}

func (s *server) record(next http.RoundTripper) http.RoundTripper {
	return harness.RoundTripper(func(request *http.Request) (*http.Response, error) {
		var body []byte
		if request.Body != nil {
			var err error
			if body, err = io.ReadAll(request.Body); err != nil {
				return nil, err
			}
			request.Body = io.NopCloser(bytes.NewReader(body))
		}
		question := fmt.Sprintf("%s %s", request.URL.Path, body)
		s.mu.Lock()
		s.asked = append(s.asked, question)
		intercept := s.intercept
		s.mu.Unlock()
		if intercept != nil {
			if response, err := intercept(question); response != nil || err != nil {
				return response, err
			}
		}
		return next.RoundTrip(request)
	})
}

func (s *server) interpose(intercept func(request string) (*http.Response, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// questions returns the requests to Kubernetes since it was last called.
func (s *server) questions() (asked []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked, s.asked = s.asked, nil
	return asked
}

func (s *server) launch(who *user, request *v1.LaunchClusterRequest) *v1.Cluster {
	s.t.Helper()
	var response *v1.LaunchClusterResponse
	var err error
	// A launcher that is starved misses its roll call, and a real client tries again.
	harness.Eventually(s.t, func(c *assert.CollectT) {
		response, err = s.as(who).LaunchCluster(s.t.Context(), request)
		assert.NotEqual(c, connect.CodeUnavailable, connect.CodeOf(err), err)
	})
	require.NoError(s.t, err)
	return response.GetCluster()
}
