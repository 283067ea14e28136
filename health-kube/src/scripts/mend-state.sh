# shellcheck shell=sh
# Mends the files that Slurm does not sync, and that make it exit once a power cut has emptied them.
# $1: StateSaveLocation. $2: when slurmctld's container started, in Unix seconds.
cd "$1" || exit
started=$2

# A newer file is empty only because slurmctld is about to write it.
is_emptied() { [ ! -s "$1" ] && [ -f "$1" ] && [ "$(stat -c %Y "$1")" -lt "$started" ]; }
job_is_emptied() { is_emptied "$1/script" || is_emptied "$1/environment"; }

# slurmctld writes a new one.
if is_emptied clustername; then rm clustername && echo changed; fi

jobs=
for job in hash.?/job.*; do
    if job_is_emptied "$job"; then jobs="$jobs $job"; fi
done
# A second look, since the volume's clock may be behind the node's.
[ -z "$jobs" ] || sleep 1
recorded=
for job in $jobs; do
    job_is_emptied "$job" || continue
    record=emptied-jobs/$started/${job##*.}
    mkdir -p "$record" && cp -p "$job"/* "$record" && recorded="$recorded $job"
done
# One sync for all, since slurmctld exits if it launches one of them meanwhile.
if [ -n "$recorded" ] && sync -f .; then
    for job in $recorded; do
        # Unlike removing the files, this is safe beside a running slurmctld, and for a running job.
        printf '#!/bin/sh\necho "A power cut on the Slurm controller emptied this job. Submit it again." >&2\nexit 1\n' >"$job/script"
        printf '\001\000\000\000JOB_WAS_EMPTIED=1\000' >"$job/environment"
    done
    sync -f .
    echo changed
fi
for record in emptied-jobs/*/*; do
    if [ -d "$record" ]; then echo "$record"; fi
done
