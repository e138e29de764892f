package chaos

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/test/harness/node"
)

const heartbeatInterval = 2 * time.Second

// A machine is a played Node. It has no room, so only the played kubelet puts pods on it.
type machine struct {
	name   string
	silent atomic.Bool
}

// ServeHTTP answers a request for a log, which is how Muster asks whether a node is alive.
func (m *machine) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if m.silent.Load() {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintln(w, "played")
}

// addMachine registers a Node that stays ready until it goes silent, and is removed when the test ends.
func (r *run) addMachine(name string) (*machine, error) {
	m := &machine{name: r.namespace + "." + name}
	listener := node.Listen(r.t, node.IP+":0")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}}
	server.StartTLS()
	r.t.Cleanup(server.Close)

	nodes := r.kube.CoreV1().Nodes()
	// Most of these machines fall silent. In one zone that would be an outage, during which no node is given up.
	zone := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(m.name)))
	created, err := nodes.Create(r.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{corev1.LabelTopologyZone: zone}},
		Spec:       corev1.NodeSpec{Unschedulable: true},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: node.IP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(listener.Addr().(*net.TCPAddr).Port)}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	r.t.Cleanup(func() {
		assert.NoError(r.t, nodes.Delete(context.WithoutCancel(r.ctx), m.name, metav1.DeleteOptions{}))
	})
	_, err = r.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(r.ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: m.name, UID: created.UID}}},
		// Kubernetes never sees a renewal of a lease that began without this.
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	r.background.Go(func() { r.keepBeating(m) })
	return m, r.markReady(m, corev1.ConditionTrue)
}

// keepBeating keeps Kubernetes from marking the machine as unreachable by itself.
func (r *run) keepBeating(m *machine) {
	for sleep(r.ctx, heartbeatInterval) {
		if m.silent.Load() {
			continue
		}
		patch := fmt.Appendf(nil, `{"spec": {"renewTime": %q}}`, time.Now().Format(metav1.RFC3339Micro))
		_, err := r.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(r.ctx, m.name, types.MergePatchType, patch, metav1.PatchOptions{})
		assert.True(r.t, err == nil || r.ctx.Err() != nil, "renew the lease of %s: %v", m.name, err)
	}
}

func (r *run) markReady(m *machine, status corev1.ConditionStatus) error {
	_, err := r.kube.CoreV1().Nodes().PatchStatus(r.ctx, m.name, fmt.Appendf(nil,
		`{"status": {"conditions": [{"type": "Ready", "status": %q, "lastHeartbeatTime": %[2]q, "lastTransitionTime": %[2]q}]}}`,
		status, time.Now().Format(time.RFC3339)))
	return err
}
