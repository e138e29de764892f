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
	runMarker     = markerDir + "/run-begun"
	startupMarker = markerDir + "/startup-passed"
)

// supervisor is process 1, which the kernel sends only the signals that it handles. It passes a stop on
// to every process. A script's shell has a trap too, so that it outlasts a command that is saving its work.
// A child that was forked just after the stop has missed it, and has nothing to save.
const supervisor = `trap 'trap "" TERM; muster_stopping=1; kill -TERM 0' TERM INT QUIT
muster_stopping=
supervise() {
  [ -z "$muster_stopping" ] || return 143
  { "$@" <&3 3<&- & } 3<&0
  muster_child=$!
  [ -z "$muster_stopping" ] || kill -KILL $muster_child
  while wait $muster_child; muster_status=$?; kill -0 $muster_child 2>/dev/null; do :; done
  [ -z "$muster_stopping" ] || return 143
  return $muster_status
}
script() { supervise /bin/sh -c "trap 'exit 143' TERM; $2" "$1"; }
`

// addScripts makes the first container run the group's scripts. The wrapper gets them as its first two
// arguments, and the container's own command after those.
func addScripts(template *corev1.PodTemplateSpec, group *musterv1.Group, launch Launch) {
	together := launch.Spec.GetStartTogether()
	if group.GetSetup() == "" && group.GetRun() == "" && !together {
		return
	}
	container := &template.Spec.Containers[0]
	template.Annotations[podmeta.AnnotationScripts] = container.Name
	wrapper := supervisor
	var budget int64
	if group.GetSetup() != "" || together {
		template.Annotations[podmeta.AnnotationSetup] = ownProbes(container)
		mount(template, markerVolume, markerDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		// The markers outlive a restart.
		wrapper += fmt.Sprintf("true >%s; true >%s; true >%s\n", setupMarker, runMarker, startupMarker)

		var signalled bool
		budget, signalled = trackSetup(container, launch.Timeouts.GetSetup().AsDuration(), together)
		if signalled {
			wrapper += addSignal(template)
		}
		terminationLog := quoted(cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault))
		if group.GetSetup() != "" {
			wrapper += setupSteps(terminationLog)
		}
		wrapper += "echo >" + setupMarker + "\n"
		if together {
			wrapper += addPeerWait(template)
		}
		wrapper += "echo >" + runMarker + "\n" + budgetSteps(terminationLog, budget)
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

// mount gives the first container a volume.
func mount(template *corev1.PodTemplateSpec, name, path string, source corev1.VolumeSource) {
	container := &template.Spec.Containers[0]
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}

func setupSteps(terminationLog string) string {
	return fmt.Sprintf(`echo '%[2]s' >%[1]s
script setup "$1" || { muster_status=$?; printf '\n%%s\n' '%[2]s' >>%[1]s; exit $muster_status; }
true >%[1]s
`, terminationLog, podmeta.SetupUnfinished)
}

// budgetSteps end the container unless the startup probe passes within that many seconds.
func budgetSteps(terminationLog string, budget int64) string {
	if budget == 0 {
		return ""
	}
	return fmt.Sprintf(`startup_expired() { echo '%s' >%s; exit 137; }
trap startup_expired USR1
(sleep %d && [ ! -s %s ] && kill -USR1 $$) &
`, podmeta.StartupExpired, terminationLog, budget, startupMarker)
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
