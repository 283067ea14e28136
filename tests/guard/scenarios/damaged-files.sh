#!/bin/bash
# A power cut empties the files that Slurm does not sync, of jobs that it has saved.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
configure $LINK
guarded --durability off

old=$(submit old)
sync $LINK/hash.*/job."$old"/*
damaged=$(submit one && submit two && sbatch --parsable --hold --array 1-3 --job-name last --wrap true)
damaged=$(xargs <<<"$damaged")
await grep -qa last $LINK/job_state
sync $LINK/
cut_power
for id in $damaged; do
    [ ! -s "$(echo $VOLUME/guard.v1/term.*/state.*/hash.*/job."$id"/script)" ] || fail "the power cut spared job $id"
done

guarded
start_node
for id in $old $damaged; do scontrol release "$id" 2>/dev/null || true; done
has_ended() { ! kill -0 "$started" || [ -z "$(queue)" ]; }
await has_ended
kill -0 "$started" || fail "slurmctld has exited"
state_is "$old" COMPLETED || fail "the job with whole files did not run"
state_is "${damaged%% *}" FAILED || fail "the damaged job has not failed"
expect "the jobs named" "$(lost)" "$damaged"
passed "a power cut damaged the jobs $damaged; they were named, and the rest ran"
