# shellcheck shell=bash
# A one-node cluster for the scenarios, which in-root runs. SlurmUser is not root.
set -euo pipefail
[ $$ = 1 ] || { echo 'run a scenario with tests/guard/in-root' >&2 && exit 2; }
VOLUME=/var/spool/slurmctld
# shellcheck disable=SC2034 # for the scenarios
LINK=/run/slurmctld-guard/state

fail() {
    tail -n 40 /log >&2
    echo "FAILED on $(slurmctld -V): $*" >&2
    exit 1
}
trap 'fail "line $LINENO of $0: $BASH_COMMAND"' ERR
passed() { echo "ok on $(slurmctld -V): $*"; }
expect() { [ "$2" = "$3" ] || fail "$1: expected '$3', got '$2'"; }
await() {
    local end=$((SECONDS + 90))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || fail "timed out waiting for $*"
        sleep 0.1
    done
}

# configure STATE_SAVE_LOCATION [LINE...]
configure() {
    cat >/etc/slurm/slurm.conf <<END
ClusterName=lab
SlurmctldHost=ctl(127.0.0.1)
SlurmUser=slurm
SlurmctldPidFile=/tmp/slurmctld.pid
StateSaveLocation=$1
MailProg=/bin/true
MinJobAge=3600
MaxJobCount=100000
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=n1 NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=n1 Default=YES
END
    printf '%s\n' "${@:2}" >>/etc/slurm/slurm.conf
}

# A client that finds the port closed waits a second before it tries again.
listens() { : <>/dev/tcp/127.0.0.1/6817; }
serves() { listens && scontrol ping | grep -q UP; }
start() {
    "$@" >>/log 2>&1 &
    started=$!
    await serves_or_has_ended
    kill -0 "$started" || fail "$* has ended"
}
serves_or_has_ended() { ! kill -0 "$started" || serves; }
# guarded [OPTION...]
guarded() { start slurmctld-guard "$@" -- slurmctld -D; }
stop() { kill "$started" && wait "$started"; }
start_node() {
    slurmd -D -N n1 >>/slurmd.log 2>&1 &
    await node_is_up
}
node_is_up() { sinfo --noheader --format %T | grep -qxE 'idle|mixed|allocated'; }

submit() { sbatch --parsable --hold --output /dev/null --wrap "echo $1"; }
# scancel can complain and exit with 0.
cancel() { local complaint && complaint=$(scancel "$@" 2>&1) && [ -z "$complaint" ]; }
queue() { squeue --noheader --format %i --sort i | xargs; }
state_is() { [ "$(squeue --noheader --states all --jobs "$1" --format %T)" = "$2" ]; }
lost() { slurmctld-guard status | { grep -o '"jobs":\[[0-9,]*' || true; } | cut -d[ -f2 | tr ',\n' '  ' | xargs; }
status_has() { slurmctld-guard status | grep -q "$1"; }

is_durable() { status_has '"state":"Proven"'; }

mount_disk() { mount -o loop /disk.img $VOLUME; }

# EXT4_IOC_SHUTDOWN with NOLOGFLUSH: nothing more reaches the disk, and every write fails.
break_disk() { perl -e 'open my $dir, "<", shift or die; ioctl $dir, 0x8004587D, my $how = pack "I", 2 or die' $VOLUME; }

# Every process of the guard's and of slurmctld's. This PID namespace holds only the scenario.
kill_controller() {
    { kill -KILL "$started" && wait "$started"; } 2>/dev/null || true
    while pkill -KILL --runstates D,R,S,T 'slurm(ctld|sc)'; do sleep 0.02; done
}

# The guard outlives it, and releases the lease.
kill_slurmctld() {
    kill -KILL "$(cat /tmp/slurmctld.pid)"
    wait "$started" || true
}

# Spares the next guard its wait for a dead one. The lease has tests of its own.
forget_tickets() { rm -f $VOLUME{,/lab}/guard.v1/lease/ticket.*; }

# Loses what was not synced, and all that was in /run.
cut_power() {
    break_disk
    kill_controller
    await umount $VOLUME
    rm -rf /run/slurmctld-guard/*
    mount_disk
    forget_tickets
}

# outlives WHAT ID STATE: the job is in that state after a power cut. The scenario defines `restart`.
outlives() {
    cut_power
    restart
    squeue --noheader --states all --jobs "$2" --format %T | grep -qx "$3" || fail "$1 was lost: $(squeue --states all)"
}

release=$(slurmctld -V | grep -o '[0-9]*\.[0-9]*' | head -n 1)
is_at_least() { [ "${release/./}" -ge "${1/./}" ]; }

hostname ctl
ip link set lo up
# getaddrinfo resolves nothing on a machine whose only address is 127.0.0.1.
ip address add 10.0.0.1/32 dev lo
echo "10.0.0.1 ctl" >>/etc/hosts
install -d -o munge /run/munge
setpriv --reuid munge --regid munge --clear-groups munged
# Slurm 22.05 has no "disabled".
if [ "$release" = 22.05 ]; then echo CgroupPlugin=cgroup/v1; else echo CgroupPlugin=disabled; fi >/etc/slurm/cgroup.conf
mkdir -p $VOLUME /var/spool/slurmd
mount_disk
install -d -o slurm -g slurm -m 700 $VOLUME
sync -f $VOLUME
touch /log
cd /tmp
