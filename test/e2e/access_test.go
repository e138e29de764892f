package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

func linesOf(p *process) []string {
	return strings.Split(strings.TrimSuffix(p.stdout.String(), "\n"), "\n")
}

// podReader returns the kubeconfig of a user who may read pods, but not their logs or Events.
func (u *user) podReader() string {
	u.t.Helper()
	name, rbac := metav1.ObjectMeta{Name: u.namespace}, u.kube.RbacV1()
	_, err := rbac.Roles(u.namespace).Create(u.t.Context(), &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
	}}, metav1.CreateOptions{})
	require.NoError(u.t, err)
	_, err = rbac.RoleBindings(u.namespace).Create(u.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name.Name}},
	}, metav1.CreateOptions{})
	require.NoError(u.t, err)
	return node.CertificateKubeconfig(u.t, name.Name)
}

func TestWaitLogsAndExec(t *testing.T) {
	u := newUser(t)
	reader := u.podReader()
	c := u.launch("job", "",
		group{
			name: "head", setup: "echo set up", run: `printf 'red \033[31m\n'; until [ -e /tmp/end ]; do sleep 0.2; done; printf 'last words'`,
			pod: "initContainers: [{name: fetch, image: REGISTRY/busybox, command: [echo, fetched]}]",
		},
		group{replicas: 2, run: "echo one; echo rank $MUSTER_RANK; until [ -e /tmp/end ]; do sleep 0.2; done"})
	follow, finish := u.muster("", "logs", "job", "-f"), u.muster("", "wait", "job", "--for", "succeeded", "-o", "json")
	namesake := idlePod("job-worker-2")
	namesake.Labels = map[string]string{"podmuster.io/cluster": "job", "podmuster.io/group": "other"}
	_, err := u.pods().Create(t.Context(), namesake, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Contains(t, u.run(0, "wait", "job").stdout.String(), "/job is UP.")

	written := []string{
		"[job-head-0/fetch] fetched", "[job-head-0/main] set up", "[job-head-0/main] red \x1b[31m",
		"[job-worker-0] one", "[job-worker-0] rank 1", "[job-worker-1] one", "[job-worker-1] rank 2",
	}
	for _, line := range written {
		follow.stdout.await(t, line)
	}
	assert.Equal(t, written, linesOf(u.run(0, "logs", "job")))
	assert.Equal(t, []string{"rank 1", "rank 2"}, linesOf(u.run(0, "logs", "job", "-g", "worker", "--tail", "1", "--prefix=false")))
	assert.Regexp(t, `^\[job-head-0\] 20\S+Z fetched\n$`, u.run(0, "logs", "job", "-r", "0", "-c", "fetch", "--timestamps").stdout.String())

	head := u.run(7, "exec", "job", "--", "sh", "-c", `printf "$MUSTER_RANK \377"; echo oops >&2; exit 7`)
	assert.Equal(t, "0 \xff", head.stdout.String())
	assert.Equal(t, "oops\n", head.stderr.String())
	piped := u.muster("typed", "exec", "job", "--rank", "2", "-i", "--", "sh", "-c", "cat; echo $MUSTER_RANK")
	assert.Zero(t, piped.wait(t))
	assert.Equal(t, "typed2\n", piped.stdout.String())
	all := u.run(11, "exec", "job", "--all", "--", "sh", "-c", "printf $MUSTER_GROUP; exit $((MUSTER_RANK ? 10 + MUSTER_RANK : 0))")
	assert.ElementsMatch(t, []string{"[job-head-0] head", "[job-worker-0] worker", "[job-worker-1] worker"}, linesOf(all))
	assert.Equal(t, "error: pod job-worker-0: exit code 11\nerror: pod job-worker-1: exit code 12\n", all.stderr.String())

	refusals := map[string]*process{}
	for want, line := range map[string]string{
		`no pod in group "other"; its groups are head, worker`: "logs job -g other",
		"3 containers is more than the limit of 2":             "logs job -f --max-streams 2",
		"needs the right to get pods/log":                      "logs job --kubeconfig " + reader,
		"needs the right to create pods/exec":                  "exec job --all --kubeconfig " + reader + " -- true",
		`pod job-worker-0 has no container "fetch"`:            "exec job --all -c fetch -- true",
		"no-such-program":                                      "exec job -- no-such-program",
		"to end; it is UP, 3/3 ready":                          "wait job --for ended --timeout 1ms",
	} {
		refusals[want] = u.muster("", strings.Fields(line)...)
	}
	for want, p := range refusals {
		assert.NotZero(t, p.wait(t), want)
		assert.Contains(t, p.text(), want)
	}

	// The container may end before touch has been seen to.
	u.muster("", "exec", "job", "--all", "--", "touch", "/tmp/end").wait(t)
	require.Zero(t, finish.wait(t))
	assert.Equal(t, succeeded, document(t, finish, &musterv1.Cluster{}).GetState())
	require.Zero(t, follow.wait(t))
	assert.ElementsMatch(t, append(written, "[job-head-0/main] last words"), linesOf(follow))
	assert.Equal(t, u.expand("Cluster NAMESPACE/job is SUCCEEDED.\n"), follow.stderr.String())

	gone := u.muster("", "wait", "job", "--for", "terminated")
	c.terminate()
	assert.Zero(t, gone.wait(t))
}

func TestLogsExecAndWaitAfterAFailure(t *testing.T) {
	u := newUser(t)
	c := u.launch("bad", "", group{setup: "echo first; echo no such package; exit 4"})
	follow := u.muster("", "logs", "bad", "-f")
	assert.Regexp(t, `(?s)is FAILED, so it will not come up.*SETUP_FAILED.*Hint:`, u.run(1, "wait", "bad").stderr.String())
	c.awaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED)
	assert.Zero(t, follow.wait(t))
	assert.Equal(t, 1, strings.Count(follow.stdout.String(), "no such package"), "from the pod or from the kept tail, and not both")

	kept := u.run(0, "logs", "bad", "--tail", "1", "--kubeconfig", os.DevNull)
	assert.Equal(t, "[bad-worker-0/main] no such package\n", kept.stdout.String())
	assert.Contains(t, kept.stderr.String(), "FAILED (SETUP_FAILED), and its pods are released")

	_, diagnosis, found := strings.Cut(u.run(0, "status", "bad").stdout.String(), "Cause:")
	require.True(t, found)
	refusal := u.run(1, "exec", "bad", "--", "true").stderr.String()
	assert.Contains(t, refusal, "is FAILED, not UP")
	assert.Contains(t, refusal, diagnosis)
}

func TestLogsFollowRestartsAndReplacements(t *testing.T) {
	u := newUser(t)
	c := u.launch("again", "", group{
		run:       "echo >>/state/runs; echo run $(wc -l </state/runs); [ $(wc -l </state/runs) = 1 ] || exec sleep 1d\n" + "until [ -e /state/crash ]; do sleep 0.2; done; exit 1",
		container: "volumeMounts: [{name: state, mountPath: /state}]", pod: "restartPolicy: Always, volumes: [{name: state, emptyDir: {}}]",
	})
	follow := u.muster("", "logs", "again", "-f", "--prefix=false")
	follow.stdout.await(t, "run 1\n")
	c.await(up)
	u.muster("", "exec", "again", "--", "touch", "/state/crash").wait(t)
	follow.stdout.await(t, "run 1\nrun 2\n")
	// The new run's output can be read before the pod's status tells of the restart.
	eventually(t, func(c *assert.CollectT) {
		assert.NotZero(c, u.pod("again-worker-0").Status.ContainerStatuses[0].RestartCount)
	})
	assert.Equal(t, "[again-worker-0] run 1\n", u.run(0, "logs", "again", "--previous").stdout.String())

	require.NoError(t, u.pods().Delete(t.Context(), "again-worker-0", metav1.DeleteOptions{}))
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, `(?s)run 2.*run 1`, follow.stdout.String()) })
	c.terminate()
	assert.Zero(t, follow.wait(t))
	// The shell may remark on the signal that stops it.
	assert.Equal(t, "run 1\nrun 2\nrun 1\n", strings.ReplaceAll(follow.stdout.String(), "Terminated\n", ""))
}

func TestExplainANamespace(t *testing.T) {
	u := newUser(t)
	reader := u.podReader()
	create := func(name, app, image string, command ...string) {
		_, err := u.pods().Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": app + u.namespace}},
			Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
				Containers: []corev1.Container{{Name: "main", Image: node.Image(image), Command: command}},
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	watch := u.muster("", "explain", "-w")
	watch.stderr.await(t, "No pods found")
	create("web-0", "web", "busybox:no-such-tag")
	create("web-1", "web", "busybox:no-such-tag")
	create("job", "job", "busybox", "sh", "-c", "echo bad input; exit 3")
	create("db", "db", "busybox")
	for _, change := range []string{"IMAGE_NOT_FOUND", "Log tail:  bad input", "/db is up."} {
		watch.stdout.await(t, change)
	}
	eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)^IMAGE_NOT_FOUND \(permanent\): 2 pods\n  Pods: +web-0, web-1\n.*Hint:.*`+
			`CONTAINER_FAILED \(permanent\): 1 pod\n.*bad input.*\n4 pods: 3 with a problem, 1 up.\n$`, u.run(0, "explain").stdout.String())
	})
	assert.Contains(t, u.run(0, "explain", "-A", "-l", "app=web"+u.namespace).stdout.String(), u.expand("NAMESPACE/web-0, NAMESPACE/web-1\n"))

	limited := u.muster("", "explain", "-w", "-o", "json", "-l", "app=web"+u.namespace, "--kubeconfig", reader)
	limited.stdout.await(t, `"state": "problem"`)
	u.patchPod("web-0", u.expand(`{"metadata": {"labels": {"app": "none"}}}`))
	limited.stdout.await(t, `"state": "deleted"`)
	assert.Contains(t, limited.stderr.String(), "a cause may be missed")

	require.NoError(t, u.pods().Delete(t.Context(), "job", metav1.DeleteOptions{}))
	watch.stdout.await(t, "/job is gone.")
	assert.Equal(t, 1, strings.Count(watch.stdout.String(), "/db is up."))
	watch.signal(os.Interrupt)
	assert.Equal(t, 130, watch.wait(t))
}
