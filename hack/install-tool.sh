#!/usr/bin/env bash
# usage: install-tool.sh PREFIX/bin/NAME VERSION|FILE GO_PACKAGE|pip|conda [CONDA_PACKAGE]
# Installs one version of a program, or the packages that a file lists, from conda-forge, in seconds.
# Failing that, it builds a Go package or uses pip. "conda" means that there is no other way.
set -euo pipefail

program=$1 version=$2 package=$3
name=${4:-$(basename "$program")}
prefix=$(dirname "$(dirname "$program")")
wanted=("$name=$version")
[[ -f $version ]] && wanted=(--file "$version")

for client in micromamba mamba conda; do
  command -v "$client" >/dev/null || continue
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${wanted[@]}" && exit
  echo "$client could not install $name $version" >&2
  break
done
case $package in
conda)
  echo "$name comes only from conda-forge, and needs micromamba, mamba or conda on PATH" >&2
  exit 1
  ;;
pip)
  python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "$name==$version"
  ;;
*) GOBIN=$prefix/bin go install -race=false "$package@v$version" ;;
esac
