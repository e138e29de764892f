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
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

// impatient is for launches that are meant to fail before they have a pod.
const impatient = "timeouts: {blocked: 1s, transient: 1s}"

// downloader's init container fetches the model, which its main container prints.
func downloader(image string) muster.Group {
	const shared = "volumeMounts: [{name: model, mountPath: /model}]"
	return muster.Group{
		Run:       "cat /model/weights; echo; sleep 1d",
		Container: fmt.Sprintf("image: %q, %s", image, shared),
		Pod: fmt.Sprintf(`volumes: [{name: model, emptyDir: {}}],
			initContainers: [{name: download, image: %q, command: [wget, -O, /model/weights, "http://%s/model"], %s}]`, image, modelServer, shared),
	}
}

// expectNoPod returns a check that no pod has been created since, not even one that is gone again.
func expectNoPod(u *muster.User) (check func()) {
	u.T.Helper()
	before, err := u.Pods().List(u.T.Context(), metav1.ListOptions{})
	require.NoError(u.T, err)
	require.Empty(u.T, before.Items)
	watch, err := u.Pods().Watch(u.T.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(u.T, err)
	return func() {
		u.T.Helper()
		defer watch.Stop()
		marker := u.ForeignPod("marker")
		first, ok := (<-watch.ResultChan()).Object.(*corev1.Pod)
		require.True(u.T, ok, "the watch broke")
		require.Equal(u.T, marker.Name, first.Name, "the test's own pod is the first")
	}
}

func (co *company) oneSettingIsEnough(t *testing.T) {
	u := co.newUser(t)
	const image = publicRegistry + "/trainer:1"
	digest := co.images.Push("trainer", "trainer")
	launchersRequest := node.IP + " CONNECT " + publicRegistry + ":443"

	co.serve(u, "--resolve-digests")
	noPod := expectNoPod(u)
	diagnosis := u.Launch("no-image", impatient, downloader(image)).AwaitFailure(musterv1.Cause_CAUSE_IMAGE_NETWORK)
	assert.Contains(t, diagnosis.GetHint(), "--https-proxy")
	noPod()
	diagnosis = u.Launch("no-model", "", downloader(node.Image("busybox"))).AwaitFailure(musterv1.Cause_CAUSE_INIT_FAILED)
	assert.Contains(t, diagnosis.GetLogTail(), "bad address")
	assert.Regexp(t, "network failure.*proxy", diagnosis.GetHint())
	assert.NotContains(t, co.proxied(), launchersRequest)

	wrongPassword := rand.Text()
	co.serve(u, "--resolve-digests", storeProxy(u, wrongPassword), "--log-level=debug")
	conn := jetStream(u).Conn()
	messages, err := conn.SubscribeSync("muster.>")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	refused := u.Launch("refused", impatient, downloader(image))
	assert.Contains(t, refused.AwaitFailure(musterv1.Cause_CAUSE_IMAGE_NETWORK).GetHint(), "proxy")

	// The Secret is read anew, with no restart.
	storeProxy(u, co.proxyPassword)
	good := u.Launch("good", "", downloader(image))
	const printEnvironment = "env | grep -i 'https*_proxy'; exit 1"
	careless := u.Launch("careless", "", muster.Group{Run: printEnvironment})
	ownPassword := rand.Text()
	ownProxy := "http://muster:" + ownPassword + "@own.invalid:3128"
	storeSecret(u, "own", corev1.SecretTypeOpaque, map[string]string{"HTTP_PROXY": ownProxy, "HTTPS_PROXY": ownProxy})
	ownSecret := u.Launch("own-secret", "proxy: {secretName: own}", muster.Group{Setup: printEnvironment})
	good.Await(muster.Up)
	u.AwaitLog("good-worker-0", "main", model)
	pod := u.Pod("good-worker-0")
	assert.Equal(t, image+"@"+digest, pod.Spec.Containers[0].Image)
	assert.Subset(t, co.proxied(), []string{
		launchersRequest,
		runtimeIP + " CONNECT " + publicRegistry + ":443",
		pod.Status.PodIP + " GET http://" + modelServer + "/model",
	})
	assert.Regexp(t, "HTTPS_PROXY=http://.*@"+node.IP, careless.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED).GetLogTail())
	assert.Regexp(t, "HTTPS_PROXY=http://.*@own.invalid", ownSecret.AwaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED).GetLogTail())
	good.Terminate()

	seen := map[string]string{"the server's log": u.Server.Process.Text()}
	for _, c := range []*muster.Cluster{refused, good, careless, ownSecret} {
		for _, status := range c.History() {
			seen["the statuses of "+c.Name] += protojson.Format(status)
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
