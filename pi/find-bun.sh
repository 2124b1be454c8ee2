#!/bin/sh
# Pi's release binaries run on Bun, so some tests do too. This installs a pinned Bun in the given folder.
set -eu
folder=$1 version=1.3.11
[ "$(PATH="$folder/bin:$PATH" bun --version 2>/dev/null)" = $version ] && exit 0

echo "Installing Bun into $folder, once." >&2
for conda in micromamba mamba conda; do
  if command -v $conda >/dev/null; then
    exec $conda create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge bun=$version
  fi
done
# With no conda client, Bun comes as its makers' npm package.
npm install --silent --no-audit --no-fund --global --prefix "$folder" bun@$version
