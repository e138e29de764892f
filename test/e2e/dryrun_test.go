package e2e

import (
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

func (u *user) dryRun(request *musterv1.LaunchClusterRequest) []*musterv1.Check {
	u.t.Helper()
	request.DryRun = true
	response, err := u.rpc.LaunchCluster(u.t.Context(), request)
	require.NoError(u.t, err)
	assert.Nil(u.t, response.GetCluster())
	return response.GetChecks()
}

func problemsOf(check *musterv1.Check) (told []string) {
	for _, problem := range check.GetProblems() {
		told = append(told, problem.GetCause().String()+" "+problem.GetClass().String())
	}
	return told
}

func TestDryRunReportsEveryProblemAndCreatesNothing(t *testing.T) {
	u := newUser(t)
	u.setQuota(corev1.ResourcePods, "3")
	u.foreignPod("train-worker-2")
	_, err := u.kube.CoreV1().ConfigMaps(u.namespace).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"a": "1"}}, metav1.CreateOptions{})
	require.NoError(t, err)

	checks := u.dryRun(u.request("train", "fallbacks: [{name: bare, patch: {spec: {volumes: null, priorityClassName: null}}}]",
		group{name: "head", pod: "priorityClassName: no-such-class"},
		group{
			replicas: 3,
			container: `envFrom: [{secretRef: {name: token}}, {secretRef: {name: spare, optional: true}}],
				env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}, {name: B, valueFrom: {configMapKeyRef: {name: settings, key: b}}}]`,
			pod: `imagePullSecrets: [{name: login}],
				volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: more, configMap: {name: more}}]`,
		}))
	require.Len(t, checks, 2)
	assert.Equal(t, []string{
		"CAUSE_QUOTA_EXCEEDED CLASS_PERMANENT", "CAUSE_ADMISSION_DENIED CLASS_BLOCKED", "CAUSE_NAME_CONFLICT CLASS_BLOCKED",
		"CAUSE_VOLUME_MOUNT_FAILED CLASS_BLOCKED", "CAUSE_CONFIG_INVALID CLASS_BLOCKED", "CAUSE_CONFIG_INVALID CLASS_BLOCKED",
		"CAUSE_SCHEDULING_VOLUME CLASS_WAITING",
	}, problemsOf(checks[0]))
	assert.Equal(t, `Container "main" needs ConfigMap "settings", which has no key "b".`, checks[0].GetProblems()[4].GetMessage())
	assert.Equal(t, []string{
		"Not checked: images, because the launcher runs without --resolve-digests.",
		`The pull Secret "login" does not exist, so images will be pulled without it.`,
	}, checks[0].GetNotes())
	assert.Equal(t, []string{
		"CAUSE_QUOTA_EXCEEDED CLASS_PERMANENT", "CAUSE_CONFIG_INVALID CLASS_BLOCKED", "CAUSE_CONFIG_INVALID CLASS_BLOCKED",
	}, problemsOf(checks[1]))

	pods, err := u.pods().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"train-worker-2"}, names(pods.Items))
	services, err := u.services().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, services.Items)
	_, err = u.rpc.GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: u.namespace, Name: "train"})
	assert.Equal(t, connect.CodeNotFound, connect.CodeOf(err))
}

func TestDryRunOfANameInUse(t *testing.T) {
	u := newUser(t)
	u.launch("train", "", group{pod: unplaced}).awaitStage(musterv1.Stage_STAGE_SCHEDULING)
	same := u.dryRun(u.request("train", "", group{pod: unplaced}))[0]
	assert.Empty(t, same.GetProblems())
	assert.Contains(t, same.GetNotes()[0], "would return it")

	p := u.run(1, "launch", "train", "--dry-run", "--image", node.Image("busybox"))
	assert.Regexp(t, `(?s)Nothing was created.*1 problem found.*NAME_CONFLICT.*is INIT with another spec`, p.stdout.String())
	assert.Contains(t, u.run(0, "launch", "other", "--dry-run", "--image", node.Image("busybox")).stdout.String(), "0 problems found.")
}
