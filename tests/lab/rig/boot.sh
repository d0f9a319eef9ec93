#!/bin/sh
# PID 1 of a lab node, already in the node's namespaces. Usage: boot.sh NAME ETHTOOL [MANAGER...]
set -eu
[ $$ = 1 ] || { echo "boot.sh is started by the lab, in a PID namespace of its own" >&2; exit 1; }

mount -t proc proc /proc
echo "$1" >/proc/sys/kernel/hostname
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd
mount -t tmpfs -o mode=755 tmpfs /var/spool
mkdir -m 1777 /var/spool/scratch
mount --bind "$2" "$(command -v ethtool)"

# A fresh sysfs shows this node's network card, but also the machine's power controls.
mount -t sysfs -o ro sysfs /sys
if [ -d /sys/power ]; then
    mount -t tmpfs -o mode=755 tmpfs /sys/power
    echo "freeze mem disk" >/sys/power/state
    echo "s2idle [deep]" >/sys/power/mem_sleep
    echo "[platform] shutdown reboot suspend" >/sys/power/disk
    echo "254:2" >/sys/power/resume
fi

"$(command -v sshd)" -D -e &
shift 2
for manager; do
    # Each keeps a log of its own. Uptime is the machine's, so -b has to tell Slurm that this was a boot.
    case $manager in
        slurm) slurmd -D -b >/dev/null 2>&1 & ;;
        sge) SGE_ND=1 sge_execd >/dev/null 2>&1 & ;;
    esac
done

# Waiting reaps orphans, and the node stays up if a test kills its daemons.
sleep infinity &
wait
