#!/bin/bash
# Run by tests/guard/run as PID 1 of a throw-away root that has Slurm. SlurmUser is not root.
set -euo pipefail
VOLUME=/var/spool/slurmctld
LINK=/run/slurmctld-guard/state

fail() {
    tail -n 40 /log >&2
    echo "FAILED: $*" >&2
    exit 1
}
expect() { [ "$2" = "$3" ] || fail "$1: expected '$3', got '$2'"; }
await() {
    local end=$((SECONDS + 90))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || fail "timed out waiting for $*"
        sleep 0.1
    done
}

configure() {
    cat >/etc/slurm/slurm.conf <<END
ClusterName=lab
SlurmctldHost=ctl(127.0.0.1)
SlurmUser=slurm
SlurmctldPidFile=/tmp/slurmctld.pid
StateSaveLocation=$1
MailProg=/bin/true
NodeName=n1 NodeAddr=127.0.0.2
PartitionName=main Nodes=n1 Default=YES
END
}
start() {
    "$@" >>/log 2>&1 &
    started=$!
    await scontrol ping
}
guarded() { configure $LINK && start slurmctld-guard -- slurmctld -D; }
unguarded() { configure $VOLUME && start slurmctld -D; }
stop() { kill "$started" && wait "$started"; }
submit() { sbatch --parsable --hold --wrap "echo $1"; }
queue() { squeue --noheader --format %i --sort i | xargs; }
lost() { slurmctld-guard status | grep -o '"jobs":\[[0-9,]*' | cut -d[ -f2 | tr ',\n' '  ' | xargs; }

hostname ctl
ip link set lo up
# getaddrinfo resolves nothing on a machine whose only address is 127.0.0.1.
ip address add 10.0.0.1/32 dev lo
echo "10.0.0.1 ctl" >>/etc/hosts
install -d -o munge /run/munge
install -d -o slurm -g slurm -m 700 $VOLUME
setpriv --reuid munge --regid munge --clear-groups munged

# Adoption.
unguarded
submit 1 >/dev/null
stop
guarded
expect "the adopted queue" "$(queue)" 1
scontrol reconfigure
await scontrol ping

# A save may fall into a burst, so try until one has lost something.
accepted=1
for _ in 1 2 3 4 5; do
    for n in 1 2 3 4 5; do accepted+=" $(submit "burst $n")"; done
    kill -KILL "$(cat /tmp/slurmctld.pid)"
    wait "$started" || true
    guarded
    [ "$(queue)" = "$accepted" ] || break
done
missing=$(lost)
expect "saved and lost jobs" "$(queue) $missing" "$accepted"
grep -q 'echo burst 5' $LINK/lost-jobs/term.*/"job.${accepted##* }/script" || fail "no script was kept"

# The hold on the ids has to outlast a restart.
stop
guarded
next=$((${accepted##* } + 1))
expect "the next id" "$(submit next)" $next
expect "the report after a clean stop" "$(lost)" "$missing"
before=$(queue)
stop

# What a power cut leaves soon after the first start.
truncate -s 0 $LINK/clustername
guarded
expect "the queue after an empty clustername" "$(queue)" "$before"
stop

configure $VOLUME
if timeout 60 slurmctld -D >/tripwire 2>&1; then fail "slurmctld ran without the guard"; fi
grep -q moved-by-slurmctld-guard /tripwire || fail "$(cat /tripwire)"

# The way back.
# shellcheck disable=SC2012 # as in the manual
(cd $VOLUME && mv -f "$(ls -dv guard.v1/term.*/state.* | tail -n 1)"/* . && mv guard.v1 .guard.v1.old)
unguarded
expect "the queue after the way back" "$(queue)" "$before"
stop
echo "ok: $(slurmctld -V) lost jobs $missing, and the guard named them"
