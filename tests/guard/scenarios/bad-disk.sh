#!/bin/bash
# A disk that is slow, full or broken acknowledges nothing that it does not have.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
configure $LINK
guarded --lease-timeout 600
await is_durable
first=$(submit first)

# Writes wait while the file system is frozen. A cancellation needs none until its save.
fsfreeze --freeze $VOLUME
trap 'fsfreeze --unfreeze $VOLUME' EXIT
scancel "$first" &
cancel=$!
await state_is "$first" CANCELLED
kill -0 $cancel || fail "a cancellation was acknowledged while the disk stood still"
serves || fail "a waiting answer silences slurmctld"
trap - EXIT
fsfreeze --unfreeze $VOLUME
wait $cancel

# No save can create its file.
mkdir $LINK/job_state.new
! submit unsaved 2>>/log || fail "a job was acknowledged though the save failed"
await status_has '"state":"Failing"'
rmdir $LINK/job_state.new
kept=$(submit kept)
await is_durable

# A script that reads well and cannot be synced: one string that ends in NUL, in /proc.
stuck=$LINK/hash.0/job.1000
mkdir -p $stuck
ln -s "/proc/$(pgrep munged)/cmdline" $stuck/script
cp $LINK/hash.*/job."$kept"/environment $stuck
is_marked_durable() { compgen -G "$VOLUME/guard.v1/term.*/durable.*" >/dev/null; }
! submit unsynced 2>>/log || fail "a job was acknowledged though a sync failed"
! is_marked_durable || fail "the next guard would trust files that were never synced"
# Now Linux has dropped the text that it could not write.
rm $stuck/script && touch $stuck/script
kept+=" $(submit 'after a failed sync')" || fail "one lost script holds up every answer"
grep -qa 'exit 1' $stuck/script || fail "a job was left with an empty script"
is_marked_durable || fail "the mark has not come back"

fallocate --length "$(($(df --block-size 1 --output=avail $VOLUME | tail -n 1) - 65536))" $VOLUME/.filler
while id=$(submit filling 2>>/log); do kept+=" $id"; done
cut_power
rm $VOLUME/.filler
guarded --lease-timeout 600
for id in $kept; do state_is "$id" PENDING || fail "job $id was acknowledged on a full disk, and lost"; done

break_disk
! submit broken 2>>/log || fail "a job was acknowledged on a broken disk"
! scancel "${kept%% *}" 2>&1 | wc -c | grep -qx 0 || fail "a cancellation was acknowledged on a broken disk"
passed "a slow, a full and a broken disk acknowledged nothing"
