#!/usr/bin/env bash
# usage: install-tool.sh PREFIX/bin/NAME VERSION GO_PACKAGE|pip [CONDA_PACKAGE]
# Installs one version of a program from conda-forge, in seconds. Failing that, it builds a Go package or uses pip.
set -euo pipefail

program=$1 version=$2 package=$3
name=${4:-$(basename "$program")}
prefix=$(dirname "$(dirname "$program")")

for client in micromamba mamba conda; do
  command -v "$client" >/dev/null || continue
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$name=$version" && exit
  echo "$client could not install $name $version; trying without it" >&2
  break
done
if [[ $package == pip ]]; then
  python3 -m venv "$prefix"
  exec "$prefix/bin/pip" install --quiet "$name==$version"
fi
GOBIN=$prefix/bin go install -race=false "$package@v$version"
