#!/bin/sh
# Unpacks Debian 13's HTCondor into /opt/clues-lab, for the slow tests. Debian 12 has none, and conda-forge no daemons.
# Each program runs through the loader of its own C library.
set -eu

target=/opt/clues-lab/htcondor
[ ! -d "$target/bin" ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Not unpacking HTCondor: that needs root on Debian. Its lab tests will skip."
    exit 0
fi

echo "Unpacking Debian 13's HTCondor into $target."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root" "$work/bin"
touch "$work/status"
# shellcheck disable=SC2016 # apt's own syntax
apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
    sed -nE 's#^(bookworm|trixie|stable|oldstable) (.*)#deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \2 trixie main#p' |
    head -n 1 >"$work/sources.list"
set -- --quiet -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$work" \
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o Acquire::Languages=none
apt-get "$@" update
apt-get "$@" install --yes --download-only --no-install-recommends condor
for archive in "$work"/archives/*.deb; do dpkg-deb --extract "$archive" "$work/root"; done

rm -rf "$target"
mkdir -p "$target"
mv "$work/root/usr" "$target/usr"
loader=$(echo "$target"/usr/lib/*-linux-gnu*/ld-linux*)
for program in "$target"/usr/*bin/condor_* "$target"/usr/libexec/condor/condor_*; do
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "$loader" "${loader%/*}:$target/usr/lib:$target/usr/lib/condor" \
        "$program" >"$work/bin/${program##*/}"
done
chmod -R 755 "$work/bin"
mv "$work/bin" "$target/bin"
