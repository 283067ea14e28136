#!/bin/bash
# What machine.sh is for a container: boots a host in QEMU, and again whenever it asks for a reboot.
# QEMU and the kernel come from the host's own root file system, which the first boot copies to a
# disk image. Killing QEMU loses what the guest has not written to that image.
#
#   virtual-machine.sh LAB_DIRECTORY HOST
set -euo pipefail
lab=$1 host=$2
dir=$lab/hosts/$host
tools=$dir/tools

mkdir -p "$tools" "$dir/root"/{shared,machine}
mount --bind "$dir/root" "$tools"
mount --bind "$dir" "$tools/machine"
mount --bind "$dir/root" "$tools/machine/root"
mount --bind "$lab/shared" "$tools/shared"
mount -t proc proc "$tools/proc"
mount --rbind /dev "$tools/dev"
tool() { nsenter --net="$dir/net" chroot "$tools" "$@"; }

if [ ! -e "$dir/disk.img" ]; then
    tool mke2fs -q -t ext4 -E lazy_itable_init=0 -d /machine/root /machine/disk.img 2G
    mkfifo "$dir"/commands.{in,out}
    tool ip -batch - <<'END'
address flush dev eth0
link add br0 up type bridge
tuntap add tap0 mode tap
link set tap0 master br0 up
link set eth0 master br0
END
fi

kernel=("$tools"/boot/vmlinuz-*)
# Nothing is written back unasked, so a power cut loses all that it may.
options='root=/dev/nvme0n1 rootfstype=ext4 rootwait rw rootflags=commit=3600 sysctl.vm.dirty_writeback_centisecs=0'
options+=' console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check tsc=reliable'
while :; do
    rm -rf "$lab/shared/.commands-$host" "$dir"/shared.socket*
    tool /usr/libexec/virtiofsd --socket-path /machine/shared.socket --shared-dir /shared \
        --sandbox none --cache never --inode-file-handles=never --log-level error &
    until [ -S "$dir/shared.socket" ]; do
        kill -0 $!
        sleep 0.1
    done
    tool qemu-system-x86_64 -nodefaults -display none -serial stdio -no-reboot \
        -machine pc,memory-backend=memory -object memory-backend-memfd,id=memory,size=1G,share=on -m 1G \
        -kernel "${kernel[0]#"$tools"}" -append "$options" \
        -drive file=/machine/disk.img,format=raw,if=none,id=disk -device nvme,drive=disk,serial=1 \
        -netdev tap,id=net,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=net,romfile= \
        -chardev socket,id=shared,path=/machine/shared.socket -device vhost-user-fs-pci,chardev=shared,tag=shared \
        -chardev pipe,id=commands,path=/machine/commands -device virtio-serial-pci \
        -device virtserialport,chardev=commands
    wait
    echo "$(date +%T) $host went down"
done
