#!/bin/bash
# Prints the path of the lab's root file system for a Debian suite, building it on first use.
# The cache is keyed by the text of this file, so a changed recipe is built afresh.
#
#   rootfs.sh bookworm|trixie
set -euo pipefail
# shellcheck source=tests/lib.sh
. "$(dirname "$(readlink -f "$0")")/../../lib.sh"

suite=${1:-}
[[ $suite =~ ^(bookworm|trixie)$ ]] || die "unknown suite '$suite': use bookworm (Slurm 22.05) or trixie (24.11)"
rootfs=$FLURM_CACHE_DIR/slurm/$suite-$(sha256sum <"$0" | cut -c1-12)

build() {
    local new=$rootfs.new mirror unit
    local packages=systemd,systemd-sysv,dbus,munge,slurmctld,slurmd,slurm-client
    packages+=,nftables,iproute2,procps,tzdata,sudo,time
    [ "$suite" = bookworm ] || packages+=,sackd
    mirror=$(debian_mirror)
    say "building the $suite root file system (once, about a minute)"
    rm -rf --one-file-system "$new"
    # Its own mount namespace, so that an interrupted build leaves nothing mounted.
    unshare --mount mmdebstrap --quiet --variant=apt --include="$packages" --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/doc/*' \
        "$suite" "$new" "deb $mirror $suite main"

    # Each host enables the Slurm daemon it needs. The rest only slows every boot down.
    rm -f "$new"/etc/systemd/system/*.wants/{slurm*,sackd*,apt-*,dpkg-*,e2scrub*,fstrim*,getty*}
    for unit in console-getty getty-static ldconfig systemd-{sysusers,firstboot,journal-catalog-update,update-done}; do
        ln -sf /dev/null "$new/etc/systemd/system/$unit.service"
    done
    : >"$new/etc/machine-id"
    : >"$new/etc/resolv.conf"
    rm -f "$new/etc/slurm/plugstack.conf"

    chroot "$new" groupadd -g 3001 bl1
    chroot "$new" useradd -m -s /bin/bash -u 2001 -G bl1 alice
    chroot "$new" useradd -m -s /bin/bash -u 2002 bob
    mv -T "$new" "$rootfs"
}

if [ ! -d "$rootfs" ]; then
    become_root "$@"
    umask 022
    mkdir -p "${rootfs%/*}"
    exec 9>"$rootfs.lock"
    flock 9
    [ -d "$rootfs" ] || build >&2
fi
echo "$rootfs"
