# shellcheck shell=bash
# A node: nested namespaces with containerd, kubelet, kube-proxy and the disk plugin.
# Node nI has the address 10.77.0.(10+I) and the pods 10.78.I.0/24.

MAX_NODES=200

address_of() { echo "10.77.0.$((10 + ${1#n}))"; }

add_node() {
    local index=1
    # mkdir is atomic, so concurrent callers get different names.
    until mkdir "$RUN/nodes/n$index" 2>/dev/null; do
        ((++index <= MAX_NODES)) || die "no node name is free: is the lab up?"
    done
    local node=n$index
    echo "${1:-}" >"$RUN/nodes/$node/labels"
    identity "$node" "/O=system:nodes/CN=system:node:$node" "DNS:$node,IP:$(address_of "$node")"
    make_node_disk "$node"
    plug_in "$node"
    start_node "$node"
    echo "$node"
}

make_node_disk() {
    local dir=$RUN/nodes/$1 file
    local etc=$dir/upper/etc
    mkdir -p "$dir"/{root,work,var} "$etc"/{cni/net.d,containerd}
    # Image layers never change, so nodes share them. The databases must be their own.
    cp -al "$CACHE/$ROOTS/containerd" "$dir/var/"
    for file in "$dir"/var/containerd/*/*.db; do cp "$file" "$file.own" && mv "$file.own" "$file"; done
    : >"$etc/resolv.conf"
    openssl rand -hex 16 >"$etc/machine-id"
    echo "127.0.0.1 localhost $1" >"$etc/hosts"
    cat >"$etc/cni/net.d/10-lab.conflist" <<E
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp",
 "ipam": {"type": "host-local", "subnet": "10.78.${1#n}.0/24", "routes": [{"dst": "10.64.0.0/10"}]}}]}
E
    cat >"$etc/containerd/config.toml" <<E
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:lab"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
E
    cat >"$etc/kubelet.yaml" <<E
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /pki/ca.crt}}
tlsCertFile: /pki/$1.crt
tlsPrivateKeyFile: /pki/$1.key
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%", nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
E
    cat >"$etc/kube-proxy.yaml" <<E
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /pki/proxy.conf}
mode: iptables
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
E
}

plug_in() {
    local other
    in_lab mkdir "$RUN/disks/$1"
    in_lab flock /run/netns.lock ip netns add "$1"
    in_lab ip link add "$1" master br0 up type veth peer name eth0 netns "$1"
    in_lab ip route add "10.78.${1#n}.0/24" via "$(address_of "$1")"
    {
        echo "link set lo up"
        echo "addr add $(address_of "$1")/24 dev eth0"
        echo "link set eth0 up"
        for ((other = 1; other <= MAX_NODES; other++)); do
            [ "n$other" = "$1" ] || echo "route add 10.78.$other.0/24 via 10.77.0.$((10 + other))"
        done
    } | in_lab ip -netns "$1" -batch -
    in_lab nsenter --net="/run/netns/$1" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
}

# PID 1 of a node.
_boot() {
    local dir=$RUN/nodes/$1 root=$RUN/nodes/$1/root
    hostname "$1"
    save_pid "$1"
    mount -t overlay overlay -o "lowerdir=$NODE_ROOT,upperdir=$dir/upper,workdir=$dir/work" "$root"
    bind "$dir/var" "$root/var/lib"
    bind "$BIN" "$root/k8s"
    bind "$PKI" "$root/pki"
    bind "$HERE" "$root/lab"
    bind "$RUN/control" "$root/control"
    bind "$RUN/disks/$1" "$root/disks/exclusive"
    bind "$RUN/disks/shared" "$root/disks/shared"
    mount -t tmpfs tmpfs "$root/run"
    mount_dev "$root"
    mount_proc "$root"
    mount -t sysfs sysfs "$root/sys"
    mount -o remount,bind,ro "$root/sys"
    mount_node_cgroups "$root/sys/fs/cgroup"
    cd "$root" || exit
    mkdir -p old
    pivot_root . old
    hash -r
    umount --lazy /old
    mount --make-rshared /
    touch /run/booted
    exec tini -- sleep infinity
}

bind() { mkdir -p "$2" && mount --rbind "$1" "$2"; }

mount_dev() {
    local device name major minor
    mount -t tmpfs tmpfs "$1/dev"
    for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 kmsg:1:3; do
        IFS=: read -r name major minor <<<"$device"
        mknod -m 666 "$1/dev/$name" c "$major" "$minor"
    done
    mkdir "$1/dev/pts" "$1/dev/shm"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
    ln -s pts/ptmx "$1/dev/ptmx"
    ln -s /proc/self/fd "$1/dev/fd"
}

# The host's sysctls stay out of reach: /proc/sys is read-only but for the node's own net/,
# and the tunables that kubelet insists on are plain files. So is the id of this boot.
mount_proc() {
    local tunable file
    mount -t proc proc "$1/proc"
    mount --bind "$1/proc/sys" "$1/proc/sys"
    mount --bind "$1/proc/sys/net" "$1/proc/sys/net"
    mount -o remount,bind,ro "$1/proc/sys"
    for tunable in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
        "kernel/random/boot_id=$(cat /proc/sys/kernel/random/uuid)"; do
        file=$1/run/sysctl.${tunable//\//.}
        echo "${tunable#*=}" >"$file"
        mount --bind "$file" "$1/proc/sys/${tunable%=*}"
    done
}

booted() { [ -e "/proc/$(pid_of "$1")/root/run/booted" ]; }

start_node() {
    gone "$1" || die "node $1 is running"
    make_node_cgroup "$1"
    (
        join_node_cgroup "$1"
        in_lab setsid -f nsenter --net="/run/netns/$1" \
            unshare --mount --propagation slave --pid --fork --uts --ipc --cgroup "$SELF" _boot "$1"
    ) </dev/null >>"$RUN/log/$1.log" 2>&1
    await 60 booted "$1"
    vacate_node_cgroup "$1"
    heal "$1"
    node_daemon "$1" containerd containerd
    node_daemon "$1" disk-plugin python3 -Bu /lab/disk_plugin.py "$1"
    await 60 in_node "$1" ctr version
    start_kubelet "$1"
    node_daemon "$1" kube-proxy kube-proxy --config /etc/kube-proxy.yaml
}

start_kubelet() {
    node_daemon "$1" kubelet kubelet --config /etc/kubelet.yaml --kubeconfig "/pki/$1.conf" \
        --node-ip "$(address_of "$1")" --node-labels "$(cat "$RUN/nodes/$1/labels")"
}

# shellcheck disable=SC2016 # for the node's shell
kill_kubelet() { in_node "$1" sh -c 'kill -KILL "$(cat /run/kubelet.pid)"'; }

# A detached port drops packets silently, as a dead switch or a machine without power does.
partition() { in_lab ip link set "$1" nomaster; }

heal() { in_lab ip link set "$1" master br0; }

# Prints the volumes that a running node has mounted into pods.
volumes_of() { grep -o 'kubernetes.io~csi/[^/]*' "/proc/$(pid_of "$1")/mounts" | cut -d/ -f2; }

# The mounts whose unwritten data only this node has. Nodes share one page cache, so a shared volume
# that another node uses too cannot lose any.
disks_of() {
    local volume node others=
    for node in "$RUN"/nodes/*; do
        node=${node##*/}
        [ "$node" = "$1" ] || gone "$node" || others+=$(volumes_of "$node" || true)
    done
    for volume in $(volumes_of "$1"); do
        echo "$RUN/disks/$1/$volume"
        [[ $others == *"$volume"* ]] || echo "$RUN/disks/shared/$volume"
    done
}

kill_node() {
    local pid disks
    pid=$(pid_of "$1") || die "node $1 is not running"
    mapfile -t disks < <(disks_of "$1")
    partition "$1"
    kill -KILL "$pid"
    [ ${#disks[@]} = 0 ] || in_lab python3 -B "$HERE/disks.py" "$RUN" "${disks[@]}"
    await 60 gone "$1"
}
