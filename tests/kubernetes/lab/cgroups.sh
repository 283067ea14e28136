# shellcheck shell=bash
# Gives each node a cgroup subtree of its own, on cgroup v1 and v2 hosts.
# $RUN/cgroups lists the lab's directory in each hierarchy.

V1_HIERARCHIES=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)
V2_CONTROLLERS=(cpu cpuset memory pids)

# All nodes together get as much processor time as this many busy programs, not as one.
CPU_WEIGHT=8

cgroup_v2() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

make_cgroup() {
    mkdir -p "$1"
    # A v1 cpuset takes no process until it has CPUs and memory.
    if ! cgroup_v2 && [ -e "$1/cpuset.cpus" ]; then
        cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
        cat "$1/../cpuset.mems" >"$1/cpuset.mems"
    fi
}

delegate_controllers() { sed 's/[^ ]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# Prints the caller's own cgroup in a v1 hierarchy.
own_cgroup() { awk -F: -v name="$1" '$2 ~ "(^|,|=)" name "(,|$)" { print $3 }' /proc/self/cgroup; }

make_lab_cgroups() {
    local name=flurm-$FLURM_KUBE_LAB-$$ each dir
    if cgroup_v2; then
        for each in "${V2_CONTROLLERS[@]}"; do
            grep -qw "$each" /sys/fs/cgroup/cgroup.subtree_control ||
                die "kubelet needs the $each controller: run 'echo +$each >/sys/fs/cgroup/cgroup.subtree_control'"
        done
        # At the top, because a v2 cgroup that holds processes, as the caller's does, cannot delegate.
        make_cgroup "/sys/fs/cgroup/$name"
        echo "/sys/fs/cgroup/$name" >"$RUN/cgroups"
        delegate_controllers "/sys/fs/cgroup/$name"
        echo $((CPU_WEIGHT * 100)) >"/sys/fs/cgroup/$name/cpu.weight"
        return
    fi
    # Below the caller's cgroups, so that whatever limits the caller limits the lab.
    for each in "${V1_HIERARCHIES[@]}"; do
        dir=/sys/fs/cgroup/$each$(own_cgroup "$each")
        make_cgroup "${dir%/}/$name"
        echo "${dir%/}/$name" >>"$RUN/cgroups"
        [ "$each" != cpu ] || echo $((CPU_WEIGHT * 1024)) >"${dir%/}/$name/cpu.shares"
    done
}

remove_cgroup() { [ ! -d "$1" ] || await 30 find "$1" -depth -type d -delete; }

remove_lab_cgroups() {
    local dir
    [ -f "$RUN/cgroups" ] || return 0
    while read -r dir; do remove_cgroup "$dir"; done <"$RUN/cgroups"
    rm -f "$RUN/cgroups"
}

# Every boot starts from an empty subtree, as a machine does.
make_node_cgroup() {
    local dir
    while read -r dir; do
        remove_cgroup "$dir/$1"
        make_cgroup "$dir/$1"
    done <"$RUN/cgroups"
}

join_node_cgroup() {
    local dir
    while read -r dir; do
        dir=$dir/$1
        [ ! -d "$dir/init" ] || dir=$dir/init
        echo "$BASHPID" >"$dir/cgroup.procs"
    done <"$RUN/cgroups"
}

# On v2, moves a booted node's processes into a leaf, so that its kubelet can make cgroups.
vacate_node_cgroup() {
    cgroup_v2 || return 0
    local dir pid pids
    dir=$(cat "$RUN/cgroups")/$1
    mkdir -p "$dir/init"
    mapfile -t pids <"$dir/cgroup.procs"
    for pid in "${pids[@]}"; do echo "$pid" >"$dir/init/cgroup.procs" || true; done
    delegate_controllers "$dir"
}

# mount_node_cgroups DIR: inside the node's cgroup namespace, so each is rooted at its subtree.
mount_node_cgroups() {
    local each options
    if cgroup_v2; then
        mount -t cgroup2 cgroup2 "$1"
        return
    fi
    mount -t tmpfs tmpfs "$1"
    for each in "${V1_HIERARCHIES[@]}"; do
        # Controllers that the host mounts together, such as cpu,cpuacct, mount only together.
        options=$(basename "$(readlink -f "/sys/fs/cgroup/$each")")
        mkdir "$1/$each"
        mount -t cgroup -o "${options/systemd/none,name=systemd}" cgroup "$1/$each"
    done
}
