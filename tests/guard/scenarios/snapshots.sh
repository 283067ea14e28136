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

stop

# A request takes the place of the option, which must not fire at the next start.
guarded && stop
slurmctld-guard snapshot restore "$good" >>/log
guarded --restore "$good"
next=$(submit next)
stop
guarded --restore "$good"
expect "the queue after a request and the option" "$(queue)" "$queued $next"

# Where the state does not show how far the ids had got, every restore skips some.
for _ in 1 2; do
    stop
    for file in job_state job_state.old; do echo 'not a state of any Slurm' >$LINK/$file; done
    slurmctld-guard snapshot restore "$good" >>/log
    guarded
    given=$next next=$(submit next)
    ((next > given)) || fail "the id $next follows $given"
done

# A running guard makes way. With this MaxJobId Slurm ignores the skip, and starts low again.
stop
find $VOLUME -mindepth 1 -delete
configure $LINK MaxJobId=999999
guarded
for _ in {1..5}; do given=$(submit dropped); done
slurmctld-guard snapshot restore - </export.tar.gz >>/log
wait "$started" || code=$?
expect "the exit code for a restore" "${code:-0}" 75
guarded
next=$(submit next)
((next > given)) || fail "the id $next follows $given"
cancel "$next"
stop

# A new volume, on which the guard is already waiting as it would in a pod.
configure $LINK
guarded
start_node
running=$(sbatch --parsable --output /dev/null --wrap 'until [ -e /tmp/enough ]; do sleep 0.1; done')
await state_is "$running" RUNNING
next=$(submit saved)
slurmctld-guard snapshot export >/export.tar.gz
cut_power
find $VOLUME -mindepth 1 -delete
# An import that fails must not leave the next start to run on nothing.
slurmctld-guard snapshot restore - </export.tar.gz >>/log
for import in "$VOLUME"/guard.v1/snapshots/*; do truncate -s 100 "$import"; done
! slurmctld-guard --restore import -- slurmctld -D >>/log 2>&1 || fail "a damaged import was restored"
slurmctld-guard --restore import -- slurmctld -D >>/log 2>&1 &
started=$!
await grep -q 'has no state; waiting' /log
! pgrep -x slurmctld || fail "slurmctld runs on an empty state"
slurmctld-guard snapshot restore - </export.tar.gz >>/log
await serves
touch /tmp/enough
await state_is "$running" COMPLETED
cancel "$next"
expect "the queue from the export" "$(queue)" "$queued"
(($(submit new) > next)) || fail "an id was used again"
scontrol release "${queued// /,}"
for word in one two three; do await grep -qx $word /tmp/ran.$word; done
passed "snapshots brought a corrupt state and a destroyed volume back, and the jobs ran"
