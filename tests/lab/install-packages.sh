#!/bin/sh
# Installs the Debian packages that the lab and the browser test need and this machine lacks, without starting their daemons.
# CRIU, Grid Engine, PostgreSQL and promtool are only unpacked, into /opt/clues-lab.
set -eu

packages="slurmctld slurmd slurm-client munge openipmi ipmitool ethtool
    openssh-server openssh-client sudo iproute2 openssl mount util-linux procps python3 libjemalloc2 libpq5 libxslt1.1 chromium
    libvirt-daemon libvirt-clients gcc libc6-dev make"
policy=/usr/sbin/policy-rc.d

do_nothing() {
    echo "Not installing the lab's packages: $1. Tests that need them will skip."
    exit 0
}

release=unknown
if [ -r /etc/os-release ]; then release=$(. /etc/os-release && echo "${ID-} ${VERSION_ID-}"); fi
case $release in
    "debian 12" | "debian 13") ;;
    *) do_nothing "this is not Debian 12 or 13" ;;
esac
[ "$(id -u)" = 0 ] || do_nothing "that needs root, as the lab does"

# Debian 12's CRIU fails on recent kernels. Debian 13's runs on both, through the loader of its own C library.
criu=/opt/clues-lab/criu
unpack_criu() {
    echo "Unpacking Debian 13's CRIU into $criu."
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    chmod 755 "$work"
    mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root"
    touch "$work/status"
    # shellcheck disable=SC2016 # apt's own syntax
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        sed -nE 's/^(bookworm|trixie|stable|oldstable) //p' | head -n 1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
    set -- --quiet -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$work" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o Acquire::Languages=none
    apt-get "$@" update
    apt-get "$@" install --yes --download-only --no-install-recommends criu
    for archive in "$work"/archives/*.deb; do dpkg-deb --extract "$archive" "$work/root"; done
    rm -rf "$criu"
    mkdir -p "$criu"
    mv "$work/root/usr/sbin/criu" "$criu/criu.real"
    mv "$work"/root/usr/lib/*-linux-gnu* "$criu/lib"
    loader=$(echo "$criu"/lib/ld-linux*)
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "$loader" "$criu/lib" "$criu/criu.real" >"$work/criu"
    install -m 755 "$work/criu" "$criu/criu"
}
[ -x "$criu/criu" ] || (unpack_criu)

# Installed, these would bring servers of their own, and Grid Engine would put its qstat on everyone's PATH.
unpack=$(dirname "$0")/unpack.sh
"$unpack" gridengine gridengine-common gridengine-client gridengine-exec gridengine-master
if [ "$release" = "debian 12" ]; then
    "$unpack" postgresql postgresql-15
    "$unpack" prometheus prometheus
else
    "$unpack" postgresql postgresql-17
    "$unpack" prometheus promtool
fi

"$(dirname "$0")/install-kubernetes.sh"

missing=
for package in $packages; do
    status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
    [ "$status" = installed ] || missing="$missing $package"
done
if [ -z "$missing" ]; then
    echo "The lab's packages are all installed."
    exit 0
fi
echo "Installing for the lab:$missing"
echo "Their daemons will not be started now, but Debian enables them for the next boot."

# Package scripts ask this file before they start a daemon, and 101 means no.
saved=$policy.before-clues-lab
marker="# Temporary, while the CLUES lab's packages are installed."
restore_policy() {
    if grep -qsxF "$marker" "$policy"; then rm "$policy"; fi
    if [ -e "$saved" ] || [ -L "$saved" ]; then mv "$saved" "$policy"; fi
}
restore_policy # in case an earlier run was killed
trap restore_policy EXIT
trap 'exit 1' HUP INT TERM
if [ -e "$policy" ] || [ -L "$policy" ]; then mv "$policy" "$saved"; fi
printf '#!/bin/sh\n%s\nexit 101\n' "$marker" >"$policy"
chmod 755 "$policy"

export DEBIAN_FRONTEND=noninteractive
apt-get update --quiet
# shellcheck disable=SC2086 # a list of words
apt-get install --quiet --yes --no-install-recommends -o DPkg::Lock::Timeout=300 $missing
