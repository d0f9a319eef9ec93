#!/bin/sh
# Puts Kubernetes' API server, scheduler and kubectl, and etcd, into /opt/clues-lab. Debian lacks the first two.
set -eu

target=/opt/clues-lab/kubernetes
[ ! -d "$target" ] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "Not installing Kubernetes: that needs micromamba. Its lab test will skip."
    exit 0
fi

echo "Installing Kubernetes from conda-forge into $target."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
micromamba create --yes --quiet --prefix "$work/env" --override-channels --channel conda-forge \
    kubernetes-server kubernetes-client etcd || {
    echo "Kubernetes could not be installed. Its lab test will skip."
    exit 0
}
mkdir -p "$target.new"
for name in etcd kube-apiserver kube-scheduler kubectl; do install -m 755 "$work/env/bin/$name" "$target.new"; done
mv "$target.new" "$target"
