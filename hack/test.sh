#!/usr/bin/env bash
# Runs the test command in its arguments on every package.
set -uo pipefail

module=$(go list -m)
# These have short timeouts, which a kubelet that others starve would miss.
alone=("$module/test/chaos" "$module/test/e2e")
# In reverse, those in test/ start first. They mostly wait, and the quick ones fill the gaps.
others=$(go list ./... | grep -vxF -e "${alone[0]}" -e "${alone[1]}" | sort -r) || exit

status=0
# shellcheck disable=SC2086 # One word for each package.
"$@" -p=3 $others || status=1
"$@" -p=1 "${alone[@]}" || status=1
exit $status
