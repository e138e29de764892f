package auth

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// installation stands in for the API server's pods and port-forward, so that a test can lead them to
// a statusd in this process and break them at will. test/install uses the real ones.
type installation struct {
	t   *testing.T
	api *httptest.Server

	mu sync.Mutex
	// pods maps namespace/name to the address that a port-forward leads to, or to one of the states below.
	pods     map[string]string
	sessions []httpstream.Connection
}

const (
	unready  = "unready"
	refusing = "refusing"
)

func install(t *testing.T, serve func(http.Handler) *httptest.Server, pods map[string]string) *installation {
	i, mux := &installation{t: t, pods: pods}, http.NewServeMux()
	mux.HandleFunc("GET /api/v1/namespaces/{namespace}/pods/{name}", i.get)
	mux.HandleFunc("POST /api/v1/namespaces/{namespace}/pods/{name}/portforward", i.forward)
	i.api = serve(mux)
	t.Cleanup(i.api.Close)
	t.Cleanup(func() { i.become(nil) })
	return i
}

// become replaces the pods, and cuts every tunnel.
func (i *installation) become(pods map[string]string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, session := range i.sessions {
		session.Close()
	}
	i.pods, i.sessions = pods, nil
}

func (i *installation) pod(r *http.Request) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.pods[r.PathValue("namespace")+"/"+r.PathValue("name")]
}

func (i *installation) get(w http.ResponseWriter, r *http.Request) {
	pod := corev1.Pod{}
	pod.Name = r.PathValue("name")
	switch i.pod(r) {
	case "":
		http.Error(w, "the Role names no such pod", http.StatusForbidden)
		return
	case unready:
	default:
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	w.Header().Set("Content-Type", "application/json")
	assert.NoError(i.t, json.NewEncoder(w).Encode(pod))
}

func (i *installation) forward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); !assert.NoError(i.t, err) {
		return
	}
	target := i.pod(r)
	var complaints httpstream.Stream
	session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		assert.Equal(i.t, "7421", stream.Headers().Get(corev1.PortHeader))
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeError {
			complaints = stream
			return nil
		}
		go func() {
			<-replied
			defer complaints.Close()
			defer stream.Close()
			if target == refusing {
				fmt.Fprint(complaints, "connection refused inside the pod")
			} else if conn, err := net.Dial("tcp", target); err == nil {
				go func() {
					_, _ = io.Copy(conn, stream)
					conn.Close()
				}()
				_, _ = io.Copy(stream, conn)
			}
		}()
		return nil
	})
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sessions = append(i.sessions, session)
}

// kubeconfig returns the path of one that leads here.
func (i *installation) kubeconfig(credentials *clientcmdapi.AuthInfo, changes ...func(*clientcmdapi.Cluster)) string {
	cluster := &clientcmdapi.Cluster{Server: i.api.URL}
	if i.api.TLS != nil {
		cluster.CertificateAuthorityData = certificatePEM(i.api.Certificate())
	}
	for _, change := range changes {
		change(cluster)
	}
	path := writeFile(i.t, "")
	require.NoError(i.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"c": cluster}, AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": credentials},
		Contexts: map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}}, CurrentContext: "c",
	}, path))
	return path
}
