#!/bin/bash
# The hardware of one lab host: boots it, and boots it again whenever it asks for a reboot.
# lab.sh runs this in the host's cgroup and in a private mount namespace.
#
#   machine.sh LAB_DIRECTORY HOST
set -euo pipefail
lab=$1 host=$2
dir=$lab/hosts/$host
NSPAWN_REBOOT_STATUS=133

# Hide the real machine's systemd from nspawn.
mount -t tmpfs tmpfs /run

status=$NSPAWN_REBOOT_STATUS root=$dir/root more=()
while [ $status = $NSPAWN_REBOOT_STATUS ]; do
    # A diskless node begins each boot with the same image. Its journal goes to a log server.
    if [ -d "$dir/ram" ]; then
        ! mountpoint -q "$dir/ram" || umount --recursive "$dir/ram"
        mount -t tmpfs tmpfs "$dir/ram"
        root=$dir/ram/root more=("--bind=$dir/journal:/var/log/journal")
        mkdir "$dir"/ram/{upper,work,root}
        mount -t overlay overlay -o "lowerdir=$dir/root,upperdir=$dir/ram/upper,workdir=$dir/ram/work" "$root"
    fi
    # The network namespace outlives the guest, but a real boot has no firewall rules.
    nsenter --net="$dir/net" chroot "$dir/root" /usr/sbin/nft flush ruleset
    status=0
    IFS=. read -r uptime _ </proc/uptime
    # nspawn and the guest see a pure cgroup v2 tree rooted at this host's cgroup, also on a hybrid
    # machine. That takes a PID namespace too, because nspawn asks PID 1 for the tree's root.
    # The time namespace resets the uptime, which is how Slurm notices a reboot.
    unshare --cgroup --pid --fork --mount-proc --time --boottime=-"$uptime" --monotonic=-"$uptime" \
        sh -c 'umount -R /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; exec "$@"' sh \
        systemd-nspawn --quiet --boot --register=no --keep-unit --console=passive \
        --machine="$host" --directory="$root" --network-namespace-path="$dir/net" \
        --capability=CAP_NET_ADMIN,CAP_IPC_LOCK --resolv-conf=off --timezone=off --link-journal=no \
        --bind="$lab/shared:/shared" "${more[@]}" || status=$?
    echo "$(date +%T) $host went down with status $status"
    [ ! -e "$dir/root/etc/firmware-seconds" ] || sleep "$(<"$dir/root/etc/firmware-seconds")"
done
