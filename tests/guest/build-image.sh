#!/bin/sh
# Builds a small guest of this machine's Debian release into the folder $1: kernel, initrd, disk and SSH keys.
set -eu

packages="linux-image-amd64 initramfs-tools zstd systemd-sysv udev dbus libpam-systemd openssh-server sudo python3
    ethtool"
target=$1
work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$work"
root=$work/root out=$work/out
mkdir -m 700 "$out"

suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt's own syntax
apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E " $suite(-security|-updates)? main$" | sort -u >"$work/sources.list"

# Package scripts find this systemctl, which does nothing, before the real one. mmdebstrap adds a policy-rc.d.
cat >"$work/prepare" <<'END'
#!/bin/sh -eu
ln -s /bin/true "$1/usr/sbin/systemctl"
mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
printf 'MODULES=list\nRESUME=none\nFSTYPE=ext4\n' >"$1/etc/initramfs-tools/conf.d/guest"
printf '%s\n' virtio_pci virtio_blk ext4 crc32c_generic >"$1/usr/share/initramfs-tools/modules.d/guest"
END
chmod +x "$work/prepare"
# shellcheck disable=SC2086,SC2116 # a list of words
unshare --mount mmdebstrap --mode=root --variant=apt --architectures=amd64 --skip=chroot/mount/sys \
    --include="$(echo $packages)" --essential-hook="$work/prepare" --dpkgopt=force-unsafe-io \
    "$suite" "$root" "$work/sources.list"

echo clues-sleep-guest >"$root/etc/hostname"
echo "127.0.0.1 localhost clues-sleep-guest" >"$root/etc/hosts"
echo "/dev/vda / ext4 defaults 0 0
/dev/vdb none swap defaults 0 0" >"$root/etc/fstab"
printf '[Match]\nMACAddress=52:54:00:c1:0e:01\n[Network]\nAddress=10.0.2.15/24\n' >"$root/etc/systemd/network/lan.network"

wants=$root/etc/systemd/system/multi-user.target.wants
mkdir -p "$wants"
for unit in ssh systemd-networkd; do ln -sf "/lib/systemd/system/$unit.service" "$wants"; done

ssh-keygen -q -t ed25519 -N "" -C "" -f "$out/key"
echo "clues-sleep-guest $(cut -d " " -f 1,2 "$root/etc/ssh/ssh_host_ed25519_key.pub")" >"$out/known_hosts"
echo "AuthorizedKeysFile /etc/ssh/guest_key.pub" >"$root/etc/ssh/sshd_config.d/guest.conf"
install -m 644 "$out/key.pub" "$root/etc/ssh/guest_key.pub"
for user in clues alice; do chroot "$root" useradd --create-home --shell /bin/sh --password "*" "$user"; done
echo "clues ALL=(ALL) NOPASSWD: ALL" >"$root/etc/sudoers.d/clues"

rm "$root/usr/sbin/systemctl"
mv "$root"/boot/vmlinuz-* "$out/kernel"
mv "$root"/boot/initrd.img-* "$out/initrd"
/usr/sbin/mke2fs -q -t ext4 -d "$root" "$out/disk" 1500M
mv -T "$out" "$target"
