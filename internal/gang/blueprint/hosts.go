package blueprint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// remoteLauncher matches a command that logs in to the hosts that it is given. It tries each only once, and a pod
// has no DNS name until it has an address, so it would crash whenever its own pod is the first to start.
var remoteLauncher = regexp.MustCompile(`(?s)\b(mpirun|mpiexec|horovodrun|deepspeed)\b.*\s(-H|--?(hosts?|hostfile|machinefile)|-f)[\s=]`)

// awaitHosts defines a step that takes a group's name and size. Only the first pod of a group waits. A peer that has
// already completed has lost its name, so the wait must end by itself. An image without getent does not wait.
const awaitHosts = `await_hosts() {
  local index=0 host told=
  [ "$MUSTER_GROUP_RANK" = 0 ] && command -v getent >/dev/null || return 0
  while [ $index -lt $2 ] && [ $muster_patience -gt 0 ]; do
    host=$MUSTER_CLUSTER-$1-$index.${MUSTER_HEAD#*.}
    if getent hosts "$host" >/dev/null; then
      index=$((index + 1))
    else
      [ "$told" = "$host" ] || echo "muster: waiting for $host to resolve" >&2
      told=$host
      muster_patience=$((muster_patience - 1))
      sleep 1
    fi
  done
}
`

// hostPatience is how many seconds the peers get. It is as long as the default for a pull.
const hostPatience = 30 * 60

// hostSteps returns the wrapper's steps that hold an MPI launcher until the gang's names resolve. They are empty for
// any other program, and for a gang whose templates choose their own names.
func hostSteps(group *musterv1.Group, container *corev1.Container, launch Launch) string {
	program := strings.Join(slices.Concat([]string{group.GetRun()}, container.Command, container.Args), " ")
	groups := launch.Spec.GetGroups()
	if launch.Cluster.GetDesired() < 2 || !remoteLauncher.MatchString(program) || slices.ContainsFunc(groups, namesItself) {
		return ""
	}
	var steps strings.Builder
	fmt.Fprintf(&steps, "%smuster_patience=%d\n", awaitHosts, hostPatience)
	for _, peers := range groups {
		fmt.Fprintf(&steps, "await_hosts %s %d\n", peers.GetName(), peers.GetReplicas())
	}
	return steps.String()
}

func namesItself(group *musterv1.Group) bool {
	pod := group.GetTemplate().GetFields()["spec"].GetStructValue().GetFields()
	return pod["hostname"].GetStringValue() != "" || pod["subdomain"].GetStringValue() != ""
}
