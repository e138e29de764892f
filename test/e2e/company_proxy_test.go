package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

// impatient is for launches that are meant to fail before they have a pod.
const impatient = "timeouts: {blocked: 1s, transient: 1s}"

// downloader's init container fetches the model, which its main container prints.
func downloader(image string) group {
	const shared = "volumeMounts: [{name: model, mountPath: /model}]"
	return group{
		run:       "cat /model/weights; echo; sleep 1d",
		container: fmt.Sprintf("image: %q, %s", image, shared),
		pod: fmt.Sprintf(`volumes: [{name: model, emptyDir: {}}],
			initContainers: [{name: download, image: %q, command: [wget, -O, /model/weights, "http://%s/model"], %s}]`, image, modelServer, shared),
	}
}

// expectNoPod returns a check that no pod has been created since, not even one that is gone again.
func (u *user) expectNoPod() (check func()) {
	u.t.Helper()
	before, err := u.pods().List(u.t.Context(), metav1.ListOptions{})
	require.NoError(u.t, err)
	require.Empty(u.t, before.Items)
	watch, err := u.pods().Watch(u.t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(u.t, err)
	return func() {
		u.t.Helper()
		defer watch.Stop()
		marker := u.foreignPod("marker")
		first, ok := (<-watch.ResultChan()).Object.(*corev1.Pod)
		require.True(u.t, ok, "the watch broke")
		require.Equal(u.t, marker.Name, first.Name, "the test's own pod is the first")
	}
}

func (co *company) oneSettingIsEnough(t *testing.T) {
	u := co.newUser(t)
	const image = publicRegistry + "/trainer:1"
	digest := co.images.Push("trainer", "trainer")
	launchersRequest := node.IP + " CONNECT " + publicRegistry + ":443"

	co.serve(u, "--resolve-digests")
	noPod := u.expectNoPod()
	diagnosis := u.launch("no-image", impatient, downloader(image)).awaitFailure(musterv1.Cause_CAUSE_IMAGE_NETWORK)
	assert.Contains(t, diagnosis.GetHint(), "--https-proxy")
	noPod()
	diagnosis = u.launch("no-model", "", downloader(node.Image("busybox"))).awaitFailure(musterv1.Cause_CAUSE_INIT_FAILED)
	assert.Contains(t, diagnosis.GetLogTail(), "bad address")
	assert.Regexp(t, "network failure.*proxy", diagnosis.GetHint())
	assert.NotContains(t, co.proxied(), launchersRequest)

	wrongPassword := rand.Text()
	co.serve(u, "--resolve-digests", u.storeProxy(wrongPassword), "--log-level=debug")
	conn := u.jetStream().Conn()
	messages, err := conn.SubscribeSync("muster.>")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	refused := u.launch("refused", impatient, downloader(image))
	assert.Contains(t, refused.awaitFailure(musterv1.Cause_CAUSE_IMAGE_NETWORK).GetHint(), "proxy")

	// The Secret is read anew, with no restart.
	u.storeProxy(co.proxyPassword)
	good := u.launch("good", "", downloader(image))
	const printEnvironment = "env | grep -i 'https*_proxy'; exit 1"
	careless := u.launch("careless", "", group{run: printEnvironment})
	ownPassword := rand.Text()
	ownProxy := "http://muster:" + ownPassword + "@own.invalid:3128"
	u.storeSecret("own", corev1.SecretTypeOpaque, map[string]string{"HTTP_PROXY": ownProxy, "HTTPS_PROXY": ownProxy})
	ownSecret := u.launch("own-secret", "proxy: {secretName: own}", group{setup: printEnvironment})
	good.await(up)
	u.awaitLog("good-worker-0", "main", model)
	pod := u.pod("good-worker-0")
	assert.Equal(t, image+"@"+digest, pod.Spec.Containers[0].Image)
	assert.Subset(t, co.proxied(), []string{
		launchersRequest,
		runtimeIP + " CONNECT " + publicRegistry + ":443",
		pod.Status.PodIP + " GET http://" + modelServer + "/model",
	})
	assert.Regexp(t, "HTTPS_PROXY=http://.*@"+node.IP, careless.awaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED).GetLogTail())
	assert.Regexp(t, "HTTPS_PROXY=http://.*@own.invalid", ownSecret.awaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED).GetLogTail())
	good.terminate()

	seen := map[string]string{"the server's log": u.server.process.text()}
	for _, c := range []*cluster{refused, good, careless, ownSecret} {
		for _, status := range c.history() {
			seen["the statuses of "+c.name] += protojson.Format(status)
		}
	}
	require.NoError(t, conn.Flush())
	var onNATS strings.Builder
	for message, err := messages.NextMsg(0); !errors.Is(err, nats.ErrTimeout); message, err = messages.NextMsg(0) {
		require.NoError(t, err)
		fmt.Fprintln(&onNATS, message.Subject, message.Header, string(message.Data))
	}
	seen["NATS"] = onNATS.String()
	require.Contains(t, seen["NATS"], "HTTPS_PROXY=", "the log tails went by")
	for _, password := range []string{co.proxyPassword, wrongPassword, ownPassword} {
		for place, text := range seen {
			assert.NotContains(t, text, password, place)
			assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte("muster:"+password)), place)
		}
	}
}
