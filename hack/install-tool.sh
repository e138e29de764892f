#!/usr/bin/env bash
# usage: install-tool.sh PREFIX/bin/NAME VERSION GO_PACKAGE [CONDA_PACKAGE]
# Installs one version of a Go program: in seconds from conda-forge, or in minutes from source.
set -euo pipefail

program=$1 version=$2 package=$3
name=${4:-$(basename "$program")}
prefix=$(dirname "$(dirname "$program")")

for client in micromamba mamba conda; do
  command -v "$client" >/dev/null || continue
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$name=$version" && exit
  echo "$client could not install $name $version; building it instead" >&2
  break
done
GOBIN=$prefix/bin go install -race=false "$package@v$version"
