#!/bin/bash
# A volume that the guard of the first release left behind, killed in its second term on Slurm 24.11.
# Jobs 1, 2 and 6 are held, and a kill in its first term lost the jobs 3 to 5. Never edit the archive.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
tar -xzf /tests/first-release-volume.tar.gz -C $VOLUME
cp $VOLUME/guard.v1/term.2/state.2/job_state /tmp/old_job_state
configure $LINK
guarded --durability required
expect "the queue" "$(queue)" "1 2 6"
expect "the jobs named as lost" "$(lost)" "3 4 5"
grep -qa 'echo lost' $LINK/lost-jobs/term.2/job.4/script || fail "a lost job's script is gone"
expect "the next id" "$(submit next)" 7
await is_durable

# That guard kept no record of Slurm's release, and with a later build this start is an upgrade.
before=$(slurmctld-guard snapshot list | grep -o "^[^ ]*-before-${release}[^ ]*")
slurmctld-guard snapshot export "$before" | tar -xzO job_state | cmp - /tmp/old_job_state ||
    fail "the snapshot does not hold the state from before the start"

start_node
scontrol release 1,2,6
for id in 1 2 6; do await grep -qx whole /tmp/ran.$id; done
passed "a volume of the first release opened whole"
