#!/bin/bash
# systemd.sh GUARD: sets the guard up under a real systemd, with the drop-in of docs/guard.md.
set -euo pipefail
# shellcheck source=tests/lib.sh
. "$(dirname "$(readlink -f "$0")")/../lib.sh"
lab=$FLURM_ROOT/tests/slurm/lab.sh name=guard-$$
trap '"$lab" down "$name"' EXIT
"$lab" up "$name" ctla >/dev/null
on_host() { "$lab" exec "$name" ctla bash -euo pipefail -c "$1"; }

on_host 'install /dev/stdin /usr/local/bin/slurmctld-guard' <"$1"
sed -n '/^    \[Service\]/,/^$/s/^    //p' "$FLURM_ROOT/docs/guard.md" |
    on_host 'install -D -m 644 /dev/stdin /etc/systemd/system/slurmctld.service.d/guard.conf'
# shellcheck disable=SC2016 # for the host's shell
on_host '
    await() { for _ in {1..300}; do "$@" 2>/dev/null && return; sleep 0.1; done; journalctl -n 30 -u slurmctld; false; }
    proven_in_term() { slurmctld-guard status | grep -q "\"term\":$1,.*Proven"; }
    systemctl stop slurmctld
    sed -i "s|^StateSaveLocation=.*|StateSaveLocation=/run/slurmctld-guard/state|" /etc/slurm/slurm.conf
    printf "%s\n" "NodeName=spare State=FUTURE" "PartitionName=held Nodes=spare" >>/etc/slurm/slurm.conf
    systemctl daemon-reload
    systemctl start slurmctld
    await proven_in_term 1
    systemctl reload slurmctld
    jobs=$(for _ in 1 2 3; do sbatch --parsable --hold --partition held --wrap true; done)
    systemctl kill --signal KILL slurmctld
    await proven_in_term 2
    [ "$(squeue --noheader --format %i --sort i)" = "$jobs" ]

    guard=(slurmctld-guard --volume /var/lib/slurm/slurmctld)
    "${guard[@]}" snapshot export | "${guard[@]}" snapshot restore - >/dev/null
    await proven_in_term 3
    [ "$(squeue --noheader --format %i --sort i)" = "$jobs" ]
    systemctl stop slurmctld
    echo "ok on $(slurmctld -V): under systemd the guard lost no job, and restored an export"'
