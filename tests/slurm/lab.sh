#!/bin/bash
# A Slurm lab on one machine. Every host is a systemd-nspawn container that boots real systemd and
# really reboots. A lab has its own network, with no route out, and keeps its disks in memory.
#
#   lab.sh up LAB [HOST...]       create, boot and enrol (default: ctla ctlb login n1 n2);
#                                 a node may be given as n2:static or n3:diskless
#   lab.sh shell LAB HOST         a root shell on a host
#   lab.sh exec LAB HOST CMD...   run a command on a host
#   lab.sh stop LAB HOST          pull the plug; the disk is kept
#   lab.sh start LAB HOST...      power on
#   lab.sh is-on LAB HOST         succeed if it has power
#   lab.sh wait LAB HOST...       wait for the end of the boot
#   lab.sh fill LAB HOST          leave no room on a host's disk; removing /filler there makes some
#   lab.sh down LAB               stop every host and delete the lab
#   lab.sh list                   name the labs that exist
#
# The parts of `up`, and what the harness uses:
#
#   lab.sh prepare                install the tools and build the root file system
#   lab.sh create LAB HOST...     make the network and the disks, and print the lab's directory
#   lab.sh own LAB HOST...        create, then delete the lab when stdin ends, unless it said "keep"
#   lab.sh disk LAB HOST CMD...   run a command on the disk of a host that is off
#   lab.sh static LAB NODE        give a node that is off a line in slurm.conf, and a copy of that
#   lab.sh diskless LAB NODE      enrol the disk of a node that is off, as the image of each boot;
#                                 with a further word, leave the image as it is
#   lab.sh boot LAB               start and wait for the controllers, then the nodes
#   lab.sh bmc LAB                obey the lines "on NODE" and "off NODE" written to /shared/bmc
#   lab.sh client LAB CMD...      a Slurm client on the login host, with this side's SLURM_* variables
#   lab.sh sweep                  delete the labs whose `own` was killed
#
# Hosts: ctla, ctlb, ctlc, login, db, n1 to n99.
# Environment: FLURM_LAB_SUITE (bookworm or trixie), FLURM_LAB_BIN_DIR (target/debug),
# FLURM_LAB_OWN_MUNGE_KEYS (1 gives each cluster its own), FLURM_LAB_PACKAGES (more Debian packages),
# FLURM_LAB_SLURM_TREE (an installed Slurm to lay over Debian's), FLURM_LAB_PATIENCE (seconds to wait).
# shellcheck disable=SC2094 # the lab directory is opened only to lock it
set -euo pipefail
SELF=$(readlink -f "$0")
HERE=${SELF%/*}
# shellcheck source=tests/lib.sh
. "$HERE/../lib.sh"
# shellcheck source=tests/slurm/lab/provision.sh
. "$HERE/lab/provision.sh"

SUITE=${FLURM_LAB_SUITE:-bookworm}
LABS=$FLURM_CACHE_DIR/slurm/labs
BOOT_DEADLINE_SECONDS=${FLURM_LAB_PATIENCE:-180}

usage() {
    sed -n '/^# shellcheck/q; 2,$s/^# \?//p' "$SELF" >&2
    exit 2
}

prepare() {
    need_packages systemd-container mmdebstrap debian-archive-keyring iproute2 util-linux
    local packages tree=${FLURM_LAB_SLURM_TREE:-}
    LAYERS=$("$HERE/lab/rootfs.sh" "$SUITE")
    read -ra packages <<<"${FLURM_LAB_PACKAGES:-}"
    [ ${#packages[@]} = 0 ] || LAYERS=$("$HERE/lab/layer.sh" "$LAYERS" "${packages[@]}"):$LAYERS
    [ -n "$tree" ] || return 0
    [ -x "$tree/usr/sbin/slurmctld" ] ||
        die "FLURM_LAB_SLURM_TREE: $tree has no usr/sbin/slurmctld. docs/testing.md says what it must hold"
    LAYERS=$(readlink -f "$tree"):$LAYERS
}

create() {
    local host cgroups client
    for host; do address "$host" >/dev/null; done
    cgroups=$(findmnt -nt cgroup2 -o TARGET | sed -n 1p) || die "the lab needs cgroup2 mounted"
    ! mountpoint -q "$DIR" || die "lab $LAB exists: remove it with '$SELF down $LAB'"
    prepare

    mkdir -p "$DIR"
    trap down EXIT
    mount -t tmpfs -o mode=700 "flurm-lab-$LAB" "$DIR"
    mount --make-private "$DIR"
    ln -s "$cgroups/flurm-lab-$LAB" "$DIR/cgroup"
    mkdir -p "$cgroups/flurm-lab-$LAB"
    mkdir -m 1777 "$DIR/shared"
    touch "$DIR/switch"
    unshare --net="$DIR/switch" ip link add br0 up type bridge
    write_common_layer "$DIR/common" "$@"
    for host; do add_host "$host"; done
    for client in scontrol sinfo squeue sbatch scancel sdiag; do
        printf '#!/bin/bash\nPATH=%q FLURM_CACHE_DIR=%q exec %q client %q %s "$@"\n' \
            "$PATH" "$FLURM_CACHE_DIR" "$SELF" "$LAB" "$client" >"$DIR/$client"
        chmod +x "$DIR/$client"
    done
    trap - EXIT
    echo "$DIR"
}

add_host() {
    local host=$1 dir=$DIR/hosts/$1
    mkdir -p "$dir"
    mount -t tmpfs -o mode=700 "flurm-lab-$LAB-$host" "$dir"
    mkdir "$dir"/{upper,work,root}
    mount -t overlay overlay -o "lowerdir=$DIR/common:$LAYERS,upperdir=$dir/upper,workdir=$dir/work" "$dir/root"
    provision "$host" "$dir/root"
    touch "$dir/net"
    unshare --net="$dir/net" ip -batch - <<END
link add eth0 type veth peer name $host netns $DIR/switch
address add $(address "$host")/24 dev eth0
link set eth0 up
link set lo up
END
    nsenter --net="$DIR/switch" ip link set dev "$host" master br0 up
}

# The pipe closes however the owner ends, SIGKILL included.
own() {
    local word=
    create "$@" >/dev/null
    trap down EXIT
    exec 8>"$DIR/owned.new"
    flock 8
    mv "$DIR/owned.new" "$DIR/owned"
    # Not the builtin: if the reader is dead, the SIGPIPE must not hit this shell.
    env echo "$DIR"
    read -r word || true
    if [ "$word" = keep ]; then
        rm "$DIR/owned"
        trap - EXIT
    fi
}

sweep() {
    local owned
    for owned in "$LABS"/*/owned; do
        DIR=${owned%/owned}
        if { flock -n 8; } 2>/dev/null 8<"$owned"; then down; fi
    done
}

list() {
    local link
    for link in "$LABS"/*/cgroup; do
        [ ! -L "$link" ] || basename "${link%/cgroup}"
    done
}

need_host() { [ -d "$DIR/hosts/${1:-?}" ] || die "lab $LAB has no host '${1:-}'"; }

is_on() { grep -qs 'populated 1' "$DIR/cgroup/$1/cgroup.events"; }

is_virtual() { [ -e "$DIR/hosts/$1/root/usr/local/sbin/lab-commands" ]; }

start() {
    local host machine
    for host; do
        need_host "$host"
        machine=machine
        ! is_virtual "$host" || machine=virtual-machine
        # Joining the cgroup under the lock means that `down` cannot miss a host that is starting.
        (
            flock --shared 9
            # The BMC and a scenario may press the button at once.
            flock 8
            ! is_on "$host" || die "$host is already on"
            # No -p: this must fail if the lab was deleted meanwhile.
            [ -d "$DIR/cgroup/$host" ] || mkdir "$DIR/cgroup/$host"
            echo "$BASHPID" >"$DIR/cgroup/$host/cgroup.procs"
            exec setsid -f unshare --mount "$HERE/lab/$machine.sh" "$DIR" "$host" \
                </dev/null >>"$DIR/hosts/$host/console.log" 2>&1 8<&- 9<&-
        ) 9<"$DIR" 8<"$DIR/hosts/$host"
    done
}

# Leaves a process in the lab's cgroup that switches nodes off and on, and logs it in /shared/bmc.log.
bmc() {
    mkfifo -m 666 "$DIR/shared/bmc"
    mkdir "$DIR/cgroup/bmc"
    (
        echo "$BASHPID" >"$DIR/cgroup/bmc/cgroup.procs"
        while read -r verb node asker; do
            [[ $verb =~ ^(on|off)$ && $node =~ ^n[0-9]+$ ]] || continue
            echo "$EPOCHSECONDS $verb $node $asker"
            "$SELF" stop "$LAB" "$node" || true
            [ "$verb" = off ] || "$SELF" start "$LAB" "$node" || true
        done
    ) <>"$DIR/shared/bmc" >>"$DIR/shared/bmc.log" 2>&1 &
}

enter() {
    local host=${1:-} init=
    need_host "$host"
    shift
    ! is_virtual "$host" || enter_virtual "$host" "$@"
    { read -r init <"$DIR/cgroup/$host/payload/init.scope/cgroup.procs"; } 2>/dev/null || die "$host is not running"
    # Fork through sh: when a guest that is shutting down SIGSTOPs the command, nsenter's own fork
    # stops itself too, never reaps its child, and the reboot hangs for ever.
    exec nsenter --no-fork -t "$init" -m -u -i -n -p -C -T -r -w /bin/sh -c '"$@"; exit' sh \
        /usr/bin/env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$@"
}

# The guest's side of this is in lab/site/virtual-node.
enter_virtual() {
    local host=$1 command
    command=$(mktemp -d "$DIR/shared/.commands-$host/XXXXXX" 2>/dev/null) || die "$host is not running"
    printf '%q ' exec "${@:2}" >"$command/script"
    echo "${command##*/}" 1<>"$DIR/hosts/$host/commands.in"
    until [ -s "$command/status" ]; do
        { [ -d "$command" ] && is_on "$host"; } || die "$host went down"
        sleep 0.1
    done
    cat "$command/stdout"
    cat "$command/stderr" >&2
    exit "$(<"$command/status")"
}

disk() {
    need_host "${1:-}"
    exec chroot "$DIR/hosts/$1/root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin "${@:2}"
}

# Its line has a port of its own, so that home cannot reach it in another cluster.
static() {
    need_host "${1:-}"
    local root=$DIR/hosts/$1/root conf=$DIR/hosts/ctla/root/etc/slurm node
    echo "NodeName=$1 Port=6900 Feature=main,flurm" >>"$conf/slurm.conf"
    echo 'SLURMD_OPTIONS=""' >"$root/etc/default/slurmd"
    rm "$root/etc/systemd/system/slurmd.service.d/configless.conf"
    for node in $(hosts 'n*'); do
        root=$DIR/hosts/$node/root
        [ -e "$root/etc/systemd/system/slurmd.service.d/configless.conf" ] || cp "$conf"/*.conf "$root/etc/slurm/"
    done
}

diskless() {
    need_host "${1:-}"
    mkdir "$DIR/hosts/$1"/{ram,journal}
    [ $# = 1 ] || return 0
    "$DIR/common/usr/local/bin/flurm-agent" install --diskless --home main --root "$DIR/hosts/$1/root" >/dev/null
}

# retry WHAT HOST SCRIPT: runs the script on the host until it succeeds.
retry() {
    local deadline=$((SECONDS + BOOT_DEADLINE_SECONDS))
    until (enter "$2" timeout "$BOOT_DEADLINE_SECONDS" sh -c "$3") >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || die "gave up waiting for $1: $(tail -n 20 "$DIR/hosts/$2/console.log")"
        sleep 0.2
    done
}

await() {
    local host
    for host; do
        need_host "$host"
        retry "$host to boot" "$host" 'systemctl is-system-running --wait | grep -qxE "running|degraded"'
    done
}

# Prints the lab's hosts whose names match a pattern.
hosts() { find "$DIR/hosts" -mindepth 1 -maxdepth 1 -name "$1" -printf '%f\n'; }

boot() {
    local host services nodes
    mapfile -t services < <(hosts '[!nd]*')
    mapfile -t nodes < <(hosts 'n*')
    start "${services[@]}"
    await "${services[@]}"
    # Slurm 22.05's slurmd fails for good if its controller is not there yet.
    for host in $(hosts 'ctl?'); do retry "slurmctld on $host" "$host" 'scontrol ping'; done
    start "${nodes[@]}"
    await "${nodes[@]}"
}

up() {
    local node
    [ $# -gt 0 ] || set -- ctla ctlb login n1 n2
    create "${@%:*}" >/dev/null
    trap down EXIT
    for node; do
        case $node in *:static | *:diskless) "${node#*:}" "${node%:*}" ;; esac
    done
    boot
    for node in $(hosts 'n*'); do
        retry "$node to register" ctla "scontrol show node $node | grep -q State=IDLE"
        [ ! -d "$DIR/hosts/$node/ram" ] || continue
        (enter "$node" flurm-agent install --home main) >/dev/null ||
            die "could not enrol $node (is Flurm built? 'cargo build -p flurm')"
    done
    trap - EXIT
}

client() {
    local name variables=() copy
    for name in $(compgen -e); do
        case $name in SLURM_* | TZ) variables+=("$name=${!name}") ;; esac
    done
    if [ -n "${SLURM_CONF:-}" ]; then
        copy=$(mktemp "$DIR/shared/slurm.conf.XXXXXX")
        cat "$SLURM_CONF" >"$copy"
        variables+=("SLURM_CONF=/shared/${copy##*/}")
    fi
    enter login "${variables[@]}" "$@"
}

# Kills what is in one of the lab's cgroups, and nothing else.
kill_cgroup() {
    [ -d "$1" ] || return 0
    echo 1 >"$1/cgroup.kill"
    while grep -q 'populated 1' "$1/cgroup.events"; do sleep 0.05; done
    find "$1" -depth -type d -delete
}

stop() {
    need_host "${1:-}"
    {
        flock 8
        kill_cgroup "$DIR/cgroup/$1"
        rm -rf "$DIR/shared/.commands-$1"
    } 8<"$DIR/hosts/$1"
}

fill() {
    need_host "${1:-}"
    local dir=$DIR/hosts/$1 used
    used=$(df --output=used -k "$dir" | tail -n 1)
    mount -o "remount,size=$((used + 32768))k" "$dir"
    ! cat /dev/zero >"$dir/root/filler" 2>/dev/null
}

down() {
    [ -d "$DIR" ] || return 0
    {
        flock 9
        [ ! -L "$DIR/cgroup" ] || kill_cgroup "$(readlink "$DIR/cgroup")"
        ! mountpoint -q "$DIR" || umount --lazy "$DIR"
        # This also frees the copies of the mounts in other labs' namespaces.
        [ ! -d "$DIR" ] || rmdir "$DIR"
    } 9<"$DIR"
}

verb=${1:-}
case $verb in
prepare | sweep | list) ;;
up | create | own | boot | down | start | stop | is-on | fill | wait | exec | shell | disk | static | diskless | bmc | client)
    LAB=${2:-}
    [[ $LAB =~ ^[A-Za-z0-9][A-Za-z0-9_-]*$ ]] || die "'$LAB' is not a lab name: use letters, digits, '-' and '_'"
    DIR=$LABS/$LAB
    ;;
*) usage ;;
esac
become_root "$@"
umask 022
case $verb in
prepare | sweep | list) "$verb" ;;
up | create | own | down) "$verb" "${@:3}" ;;
*)
    [ -d "$DIR/hosts" ] || die "there is no lab $LAB"
    case $verb in
    is-on) is_on "${3:-}" ;;
    wait) await "${@:3}" ;;
    exec) enter "${@:3}" ;;
    shell) enter "${3:-}" "TERM=${TERM:-dumb}" script -qc 'bash -l' /dev/null ;;
    *) "$verb" "${@:3}" ;;
    esac
    ;;
esac
