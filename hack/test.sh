#!/usr/bin/env bash
# Runs the test command in its arguments on every package.
set -uo pipefail

module=$(go list -m)
# The first three have short timeouts, which a process or a kubelet that others starve would miss.
# The last adds and kills nodes, which changes what the scheduler tells everyone else.
alone=("$module/test/auth" "$module/test/chaos" "$module/test/e2e" "$module/test/nodes")
# In reverse, those in test/ start first. They mostly wait, and the quick ones fill the gaps.
others=$(go list ./... | grep -vxF -f <(printf '%s\n' "${alone[@]}") | sort -r) || exit

status=0
# shellcheck disable=SC2086 # One word for each package.
"$@" -p=2 $others || status=1
"$@" -p=1 "${alone[@]}" || status=1
exit $status
