#!/bin/bash
# The ways back from a state that is corrupt, and from a volume that is gone.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
has_snapshot() { slurmctld-guard snapshot list | grep -q -- "$1"; }
configure $LINK
guarded --snapshot-interval 1
queued=$(for word in one two three; do
    sbatch --parsable --hold --output /tmp/ran.$word --export ALL,WORD=$word --wrap 'printenv WORD'
done | xargs)
await has_snapshot -scheduled
stop

# A mistaken upgrade can be undone.
printf '#!/bin/sh\necho slurm 99.05.1\n' | install /dev/stdin /usr/local/sbin/slurmctld
slurmctld-guard -- slurmctld -D >>/log 2>&1
rm /usr/local/sbin/slurmctld
has_snapshot -before-99.05.1 || fail "no snapshot was taken before another release started"

guarded
slurmctld-guard snapshot export >/export.tar.gz
good=$(slurmctld-guard snapshot take)
later=$(submit later)
stop

truncate -s 100 $LINK/job_state
for _ in 1 2 3; do ! slurmctld-guard -- slurmctld -D >/crash 2>&1 || fail "slurmctld ran on a corrupt state"; done
tail -n 1 /crash | grep -q "restore the snapshot $good" || fail "no way back is shown: $(cat /crash)"
guarded --restore "$good"
expect "the restored queue" "$(queue)" "$queued"
expect "the jobs that the restore dropped" "$(lost)" "$later"
has_snapshot -replaced || fail "the state before the restore was not kept"
next=$(submit next)
expect "the next id" "$next" $((later + 1))
stop
guarded --restore "$good"
expect "the queue after another start with the same option" "$(queue)" "$queued $next"

# A new volume, on which slurmctld is already running as it would in a pod.
cut_power
find $VOLUME -mindepth 1 -delete
guarded
expect "the queue of a new volume" "$(queue)" ""
slurmctld-guard snapshot restore - </export.tar.gz >>/log
wait "$started" || code=$?
expect "the exit code for a restore" "${code:-0}" 75
guarded
expect "the queue from the export" "$(queue)" "$queued"
(($(submit new) > next)) || fail "an id was used again"
start_node
scontrol release "${queued// /,}"
for word in one two three; do await grep -qx $word /tmp/ran.$word; done
passed "snapshots brought a corrupt state and a destroyed volume back, and the jobs ran"
