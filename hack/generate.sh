#!/usr/bin/env bash
# usage: generate.sh BUF write|check
# Generates into a scratch directory first, so that a failure leaves the checkout as it was, and a
# check sees stale and missing files whatever Git's state is.
set -euo pipefail

buf=$1 mode=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/generated" "$scratch/checkout"

generated_files() {
  find gen internal -name '*.pb.go' -o -name '*.connect.go'
}

"$buf" generate --output "$scratch/generated"

if [[ $mode == write ]]; then
  generated_files | xargs rm -f
  cp -R "$scratch/generated/." .
  exit
fi
generated_files | tar -cf - -T - | tar -xf - -C "$scratch/checkout"
if ! (cd "$scratch" && diff -ru checkout generated); then
  echo 'The generated code is stale: run "make generate".' >&2
  exit 1
fi
