package blueprint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

const (
	shell = "/bin/sh"

	// The markers live on a volume, which is writable even if the root is not. A marker is set when
	// its file is not empty, so that setting and clearing it need nothing but the shell.
	markerVolume  = "muster-setup"
	markerDir     = "/.muster"
	setupMarker   = markerDir + "/setup-finished"
	startupMarker = markerDir + "/startup-passed"
)

// supervisor is process 1, which the kernel sends only the signals that it handles. It passes a stop on
// to every process. A script's shell has a trap too, so that it outlasts a command that is saving its work.
const supervisor = `trap 'trap "" TERM; muster_stopping=1; kill -TERM 0' TERM INT QUIT
muster_stopping=
supervise() {
  [ -z "$muster_stopping" ] || return 143
  { "$@" <&3 3<&- & } 3<&0
  muster_child=$!
  while wait $muster_child; muster_status=$?; kill -0 $muster_child 2>/dev/null; do :; done
  [ -z "$muster_stopping" ] || return 143
  return $muster_status
}
script() { supervise /bin/sh -c "trap 'exit 143' TERM; $2" "$1"; }
`

// addScripts makes the first container run the group's scripts. The wrapper gets them as its first two
// arguments, and the container's own command after those.
func addScripts(template *corev1.PodTemplateSpec, group *musterv1.Group, launch Launch) {
	if group.GetSetup() == "" && group.GetRun() == "" {
		return
	}
	container := &template.Spec.Containers[0]
	template.Annotations[podmeta.AnnotationScripts] = container.Name
	wrapper := supervisor
	var budget int64
	if group.GetSetup() != "" {
		template.Annotations[podmeta.AnnotationSetup] = ownProbes(container)
		template.Spec.Volumes = append(template.Spec.Volumes,
			corev1.Volume{Name: markerVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: markerVolume, MountPath: markerDir})
		budget = trackSetup(container, launch.Timeouts.GetSetup().AsDuration())
		wrapper += setupSteps(quoted(cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault)), budget)
	}

	var command []string
	switch {
	case group.GetRun() != "":
		wrapper += `script run "$2"`
	case len(container.Command) == 0:
		wrapper += `supervise sleep 2147483647`
	case budget > 0:
		command = slices.Concat(container.Command, container.Args)
		wrapper += `shift 2; supervise "$@"`
	default:
		command = slices.Concat(container.Command, container.Args)
		wrapper += `shift 2; [ -z "$muster_stopping" ] || exit 143; exec "$@"`
	}
	container.Command = []string{shell, "-c", literal(wrapper), "muster", literal(group.GetSetup()), literal(group.GetRun())}
	container.Args = command
}

// setupSteps runs the setup script. The markers outlive a restart, so it clears them first. With a
// budget, it then ends the container unless the startup probe passes within that many seconds.
func setupSteps(terminationLog string, budget int64) string {
	steps := fmt.Sprintf(`true >%[1]s; true >%[2]s
echo '%[4]s' >%[3]s
script setup "$1" || { muster_status=$?; printf '\n%%s\n' '%[4]s' >>%[3]s; exit $muster_status; }
true >%[3]s; echo >%[1]s
`, setupMarker, startupMarker, terminationLog, podmeta.SetupUnfinished)
	if budget == 0 {
		return steps
	}
	return steps + fmt.Sprintf(`startup_expired() { echo '%s' >%s; exit 137; }
trap startup_expired USR1
(sleep %d && [ ! -s %s ] && kill -USR1 $$) &
`, podmeta.StartupExpired, terminationLog, budget, startupMarker)
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
