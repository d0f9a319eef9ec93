#!/bin/sh
# Unpacks /usr of Debian packages into /opt/clues-lab/NAME, with no daemon or settings. Usage: unpack.sh NAME PACKAGE...
set -eu

target=/opt/clues-lab/$1
shift
[ ! -d "$target" ] || exit 0

echo "Unpacking $* into $target."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work"
cd "$work"
apt-get download --quiet "$@" || { apt-get update --quiet && apt-get download --quiet "$@"; }
for archive in *.deb; do dpkg-deb --extract "$archive" root; done
mkdir -p "${target%/*}"
mv root/usr "$target"
