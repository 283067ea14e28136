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
! submit unsaved || fail "a job was acknowledged though the save failed"
await status_has '"state":"Failing"'
rmdir $LINK/job_state.new
kept=$(submit kept)
await is_durable

fallocate --length "$(($(df --block-size 1 --output=avail $VOLUME | tail -n 1) - 65536))" $VOLUME/.filler
! setpriv --reuid slurm --regid slurm --clear-groups cat /dev/zero 2>/dev/null >>$VOLUME/.filler || fail "the disk is not full"
! submit full || fail "a job was acknowledged on a full disk"
! scancel "$kept" 2>&1 | wc -c | grep -qx 0 || fail "a cancellation was acknowledged on a full disk"
rm $VOLUME/.filler
kept=$(submit kept)

break_disk
! submit broken || fail "a job was acknowledged on a broken disk"
! scancel "$kept" 2>&1 | wc -c | grep -qx 0 || fail "a cancellation was acknowledged on a broken disk"
passed "a slow, a full and a broken disk acknowledged nothing"
