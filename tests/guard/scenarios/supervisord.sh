#!/bin/bash
# As in Slinky's pod: supervisord runs slurmctld in a process group of its own, and the state is in
# a directory below the volume that does not exist at first.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
configure $LINK
cat >/etc/supervisord.conf <<'END'
[supervisord]
nodaemon=true
user=root
[program:slurmctld]
command=slurmctld --systemd
environment=NOTIFY_SOCKET=/run/notify
user=slurm
startsecs=0
autorestart=false
redirect_stderr=true
stdout_logfile=/log
stdout_logfile_maxbytes=0
[program:notify]
command=python3 -c "import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); s.bind('/run/notify'); list(iter(lambda: s.recv(99), None))"
priority=1
umask=0
END
supervised() {
    pkill -KILL 'supervisord|python' || true
    rm -f /run/notify
    start slurmctld-guard --lease-timeout 3 --volume $VOLUME/lab -- supervisord -c /etc/supervisord.conf
}
is_paused() { ps -L -o stat= -p "$(pgrep -n "^slurmctld(-w|$)")" >/threads && grep -q T /threads && ! grep -q "[RS]" /threads; }
supervised

# From here on slurmctld is an orphan that supervisord knows nothing of.
await is_durable
scontrol reconfigure
await serves

fsfreeze --freeze $VOLUME
trap 'fsfreeze --unfreeze $VOLUME' EXIT
await grep -q 'pausing slurmctld' /log
await is_paused
await test -e /run/slurmctld-guard/paused
trap - EXIT
fsfreeze --unfreeze $VOLUME
await serves
await test ! -e /run/slurmctld-guard/paused

jobs=$({ submit 1 && submit 2 && submit 3; } | xargs)
stop
grep -q 'Saving all slurm state' /log || fail "slurmctld was not asked to save"
! pgrep 'slurmctld|super' || fail "a process has outlived the guard"
supervised
expect "the queue after a stop" "$(queue)" "$jobs"

scontrol reconfigure
await serves
jobs+=" $(submit 4)"
cut_power
supervised
expect "the queue after a power cut" "$(queue)" "$jobs"
passed "slurmctld under supervisord was paused, resumed and stopped, and lost no job"
