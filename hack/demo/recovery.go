package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// A loss is what the demo did to a gang.
type loss struct {
	cause musterv1.Cause
	// node is the one that was lost, or else pod the one that was deleted.
	node, pod string
}

// recoverFromLoss takes a part of a gang that is up away, and checks that the whole gang comes back.
func (d demo) recoverFromLoss(ctx context.Context, before *musterv1.Cluster) error {
	name := before.GetName()
	old, err := d.namespace.pods(ctx)
	if err != nil {
		return err
	}
	lost, err := d.inflictLoss(ctx, old[len(old)-1])
	if err != nil {
		return err
	}
	if err := await(ctx, "Muster to notice", func(ctx context.Context) error {
		now, err := d.status(ctx, name)
		if err == nil && now.GetState() == musterv1.State_STATE_UP && now.GetRestarts() == 0 {
			return errors.New("the cluster is still UP")
		}
		return err
	}); err != nil {
		return err
	}
	if err := errors.Join(d.show(ctx, "status", name), d.show(ctx, "wait", name)); err != nil {
		return err
	}
	after, err := d.status(ctx, name)
	if err != nil {
		return err
	}
	pods, err := d.namespace.pods(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(lost.judge(before, after), lost.judgePods(old, pods)); err != nil {
		return err
	}
	if err := d.show(ctx, "logs", name); err != nil {
		return err
	}
	return d.namespace.expectReady(ctx, len(old))
}

func (d demo) inflictLoss(ctx context.Context, victim corev1.Pod) (loss, error) {
	if len(d.workers) == 0 {
		fmt.Printf("\nThe demo harms no node of your cluster, so it deletes pod %s instead.\n", victim.Name)
		return loss{cause: musterv1.Cause_CAUSE_POD_DELETED, pod: victim.Name},
			d.namespace.core.Pods(d.namespace.name).Delete(ctx, victim.Name, metav1.DeleteOptions{})
	}
	node := victim.Spec.NodeName
	fmt.Printf("\nCutting the power of node %s, under pod %s. Kubernetes notices after about 15 s.\n", node, victim.Name)
	return loss{cause: musterv1.Cause_CAUSE_NODE_LOST, node: node}, d.workers.kill(ctx, node)
}

// judge reports how a status differs from that of a gang that has recovered from the loss.
func (l loss) judge(before, after *musterv1.Cluster) error {
	switch why := after.GetLastRestart(); {
	case after.GetUid() != before.GetUid():
		return errors.New("another cluster has taken the name")
	case after.GetState() != musterv1.State_STATE_UP:
		return fmt.Errorf("the state is %s, not %s", after.GetState(), musterv1.State_STATE_UP)
	case after.GetRestarts() != 1:
		return fmt.Errorf("there were %d restarts, not 1", after.GetRestarts())
	case why.GetCause() != l.cause:
		return fmt.Errorf("the restart's cause is %s, not %s", why.GetCause(), l.cause)
	case l.node != "" && why.GetNode() != l.node, l.pod != "" && why.GetPod() != l.pod:
		return fmt.Errorf("the restart blames pod %s on node %s, not %s", why.GetPod(), why.GetNode(), l.node+l.pod)
	}
	return nil
}

// judgePods reports a pod that a restart of the whole gang would not have left.
func (l loss) judgePods(before, after []corev1.Pod) error {
	for _, pod := range after {
		if slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID }) {
			return fmt.Errorf("pod %s is from before the restart", pod.Name)
		}
		if l.node != "" && pod.Spec.NodeName == l.node {
			return fmt.Errorf("pod %s is on the lost node", pod.Name)
		}
	}
	return nil
}
