#!/bin/sh
# Unpacks Debian's PostgreSQL server into /opt/clues-lab. Installed, it would make a cluster of its own.
set -eu

target=/opt/clues-lab/postgresql
[ ! -d "$target" ] || exit 0

echo "Unpacking PostgreSQL into $target."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work"
cd "$work"
apt-get update --quiet
server=$(apt-cache depends postgresql | sed -nE 's/^ *Depends: (postgresql-[0-9]+)$/\1/p')
apt-get download --quiet "$server"
dpkg-deb --extract "$server"_*.deb root
mkdir -p "${target%/*}"
mv root/usr "$target"
