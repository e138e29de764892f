# The supervisor is process 1 of a container that runs scripts. It starts each script as a child, and when the
# container is told to stop, it passes SIGTERM on in an order that lets a program save its work.
#
# It must run in dash, in busybox's ash and in bash, and may call no program but sleep. Comments and indentation are
# removed before it goes into a pod. Its global names begin with muster_, so that they change no exported variable.

# Debian's sh has no pipefail, so scripts run under bash if there is one.
muster_shell=$(command -v bash) || muster_shell=/bin/sh

# Debian's sh also drops every variable whose name holds a character such as "." or "-". The kernel still has them, and
# bash can read them from there. They are kept as quoted words for env.
muster_dropped=
if [ "$muster_shell" != /bin/sh ]; then
  muster_dropped=$("$muster_shell" -p -c '
    quote=$1
    while IFS= read -r -d "" entry; do
      [[ $entry =~ ^[A-Za-z_][A-Za-z0-9_]*= || $entry != ?*=* ]] || printf " %s" "$quote${entry//$quote/$quote\"$quote\"$quote}$quote"
    done' muster "'" </proc/$$/environ)
fi

# become replaces this process with a command that has the container's whole environment.
become() {
  [ -z "$muster_dropped" ] || eval "set -- env --$muster_dropped \"\$@\""
  exec "$@"
}

# A shell gives its background jobs /dev/null for reading only. With ours open for writing too, they can be told apart.
[ ! /proc/$$/fd/0 -ef /dev/null ] || exec 0<>/dev/null

# read_processes lists each live process as PID:PARENT in muster_parents, and those that catch SIGTERM in
# muster_handlers. muster_roots gets our own children, and the orphans of our process group.
read_processes() {
  local file stat pid group
  read -r stat </proc/$$/stat
  set -- ${stat##*) }
  group=$3
  muster_parents= muster_handlers=' ' muster_roots=
  for file in /proc/[0-9]*/stat; do
    { read -r stat <"$file"; } 2>/dev/null || continue
    pid=${stat%% *}
    # After the name come the state, the parent, the process group and, in 32nd place, the mask of caught signals.
    set -- ${stat##*) }
    [ $# -ge 32 ] && [ "$1" != Z ] && [ $pid != $$ ] || continue
    muster_parents="$muster_parents $pid:$2"
    [ $((${32} & 16384)) = 0 ] || muster_handlers="$muster_handlers$pid "
    [ "$2" != $$ ] && [ "$2:$3" != "1:$group" ] || muster_roots="$muster_roots $pid"
  done
}

# is_awaited is false for a process that has ended, and for one that ignores SIGTERM, since that will not end.
is_awaited() {
  local stat
  { read -r stat </proc/$1/stat; } 2>/dev/null || return 1
  set -- ${stat##*) }
  [ "$1" != Z ] && [ $((${31:-0} & 16384)) = 0 ]
}

is_shell() { [ /proc/$1/exe -ef /bin/sh ] || [ /proc/$1/exe -ef "$muster_shell" ]; }

# has_our_input is true of a script's foreground commands, apart from those that read a file or a pipe.
has_our_input() {
  local ours theirs
  { read -r ours; read -r ours; } </proc/$$/fdinfo/0
  { read -r theirs; read -r theirs; } </proc/$1/fdinfo/0
  [ "$theirs" = "$ours" ] && [ /proc/$1/fd/0 -ef /proc/$$/fd/0 ]
}

pause() { sleep 0.1 || sleep 1; }

# await_end waits until the given processes have ended.
await_end() {
  local pid
  for pid; do
    while is_awaited $pid; do pause; done
  done
}

# sort_tree puts a process and its descendants into the lists of stop_trees. It does not look below a process that
# catches SIGTERM, and it reports whether it found one.
sort_tree() {
  local entry found=1
  case $muster_handlers in *" $1 "*)
    handlers="$handlers $1"
    return 0
  esac
  others="$others $1"
  for entry in $muster_parents; do
    case $entry in *:$1) sort_tree ${entry%:*} && found=0 ;; esac
  done
  [ $found = 0 ] && is_shell $1 && shells="$shells $1"
  return $found
}

# stop_handler signals a process that catches SIGTERM, and waits for it. Its children are its own to stop. But a shell
# runs its trap only once its foreground command has ended, so that command is stopped too.
stop_handler() {
  local entry foreground=
  if is_shell $1; then
    for entry in $muster_parents; do
      case $entry in *:$1) has_our_input ${entry%:*} && foreground="$foreground ${entry%:*}" ;; esac
    done
  fi
  kill -TERM $1
  stop_trees $foreground
  await_end $1
}

# stop_trees stops the given processes and their descendants. The topmost that catch SIGTERM get it first, while their
# helpers run on. The shells above them are frozen meanwhile, so that no script goes on to its next line.
stop_trees() {
  local pid tries=0 handlers= shells= others=
  for pid; do sort_tree $pid; done
  if [ -n "$handlers" ]; then
    [ -z "$shells" ] || kill -STOP $shells
    (
      for pid in $handlers; do stop_handler $pid & done
      wait
    )
    [ -z "$shells" ] || { kill -TERM $shells; kill -CONT $shells; }
    # A helper such as tee ends by itself when it has written out the last of its pipe. It gets 5 s for that.
    for pid in $others; do
      while [ -p /proc/$pid/fd/0 ] && ! has_our_input $pid && [ $((tries += 1)) -le 50 ]; do pause; done
    done
  fi
  [ -z "$others" ] || kill -TERM $others
  await_end $others
}

# await_start waits, for 2 s at most, while a child that has only just been forked is still a copy of this shell.
# Such a copy would drop a signal.
await_start() {
  local ours theirs tries=0
  read -r ours </proc/$$/cmdline
  while read -r theirs </proc/$1/cmdline && [ "$theirs" = "$ours" ] && [ $((tries += 1)) -le 20 ]; do pause; done
}

# stop_all stops the running script first, and then whatever is left, such as the daemons that setup started.
stop_all() {
  trap '' TERM INT QUIT USR1
  # Processes come and go while they are read, which is not worth a message.
  exec 2>/dev/null
  if [ -n "$!" ]; then
    await_start $!
    read_processes
    stop_trees $!
    wait $!
  fi
  read_processes
  stop_trees $muster_roots
  exit 143
}

# supervise runs a command as a child, so that this shell can take signals meanwhile, and returns its exit code.
supervise() {
  { become "$@" <&3 3<&- & } 3<&0
  wait $!
}

# script runs its second argument under the name in its first. It ends at the first command that fails, in a pipe too.
script() {
  supervise "$muster_shell" -c "command set -o pipefail 2>/dev/null; set -e; $2" "$1"
}

# The kernel sends process 1 only the signals that it handles.
trap stop_all TERM INT QUIT
