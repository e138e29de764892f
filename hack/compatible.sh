#!/usr/bin/env bash
# usage: compatible.sh BUF APIDIFF RELEASE
# Fails if the checkout breaks the protobufs or the public Go packages of a release, which is a commit.
set -euo pipefail

buf=$1 apidiff=$2 release=$3
# As `make build` compiles, so that its packages are reused.
export CGO_ENABLED=0
if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "This clone does not have the release $release: run \"git fetch --unshallow\"." >&2
  exit 1
fi
old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
git archive "$release" | tar -xf - -C "$old"

status=0
"$buf" breaking --against "$old" || status=1
# Only Muster reads the stored formats, and only as bytes, so their names may change.
"$buf" breaking --against "$old" --config '{"version": "v2", "modules": [{"path": "proto"}], "breaking": {"use": ["WIRE"]}}' || status=1

packages=$(go -C "$old" list ./diagnose/... ./gen/... ./services/... | grep -v /internal/)
for package in $packages; do
  (cd "$old" && "$apidiff" -w api.export "$package")
  # apidiff exits with 0 whatever it finds.
  if ! changes=$("$apidiff" -incompatible "$old/api.export" "$package" 2>&1) || [[ -n $changes ]]; then
    printf '%s:\n%s\n' "$package" "$changes"
    status=1
  fi
done
exit $status
