#!/bin/bash
# Prints the path of an overlay layer that adds Debian packages to a root file system, building it
# on first use. Their services are not enabled.
#
#   layer.sh ROOTFS PACKAGE...
set -euo pipefail
# shellcheck source=tests/lib.sh
. "$(dirname "$(readlink -f "$0")")/../../lib.sh"

rootfs=$1 packages=("${@:2}")
layer=$rootfs+$({ cat "$0"; echo "${packages[*]}"; } | sha256sum | cut -c1-12)

build() {
    local new=$layer.new
    say "adding ${packages[*]} to the root file system (once)"
    rm -rf --one-file-system "$new"
    mkdir -p "$new"/{upper,work,root}
    # Its own namespaces, so that an interrupted build leaves nothing mounted or running.
    unshare --mount --pid --fork bash -es "$rootfs" "$new" "${packages[@]}" <<'END'
root=$2/root
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/run"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
for file in /etc/resolv.conf /etc/hosts; do
    touch "$root$file"
    mount --bind -o ro "$file" "$root$file"
done
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
chroot "$root" apt-get -qq update
chroot "$root" apt-get -qq install -y --no-install-recommends "${@:3}" </dev/null >/dev/null
chroot "$root" apt-get clean
END
    rm -rf "$new"/upper/{usr/sbin/policy-rc.d,var/lib/apt/lists,etc/systemd/system/*.wants}
    mv -T "$new/upper" "$layer"
    rm -rf --one-file-system "$new"
}

if [ ! -d "$layer" ]; then
    become_root "$@"
    umask 022
    exec 9>"$layer.lock"
    flock 9
    [ -d "$layer" ] || build >&2
fi
echo "$layer"
