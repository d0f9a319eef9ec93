#!/bin/sh
# Installs the Debian packages that build and run the guest, if this machine lacks them.
set -eu

missing=
for package in qemu-system-x86 qemu-utils mmdebstrap e2fsprogs openssh-client; do
    status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
    [ "$status" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "The sleep test needs root on Debian, to install:$missing" >&2
    exit 1
fi
echo "Installing for the sleep test:$missing"

# Package scripts ask this file before they start a daemon, and 101 means no. A machine's own policy stands.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ] && [ ! -L "$policy" ]; then
    trap 'rm -f "$policy"' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update --quiet
# shellcheck disable=SC2086 # a list of words
apt-get install --quiet --yes --no-install-recommends -o DPkg::Lock::Timeout=300 $missing
