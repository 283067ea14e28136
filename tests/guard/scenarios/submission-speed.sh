#!/bin/bash
# For tests/bench: times sbatch, with and without the guard in turn.
# Prints a line for each measurement: queued jobs, clients, `stock` or `guarded`, and seconds.
#
#   submission-speed.sh RUNS
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
runs=$1

# submit_many CLIENTS JOBS_EACH
submit_many() {
    local client clients=()
    for ((client = 0; client < $1; client++)); do
        (for _ in $(seq "$2"); do submit job >/dev/null; done) &
        clients+=($!)
    done
    for client in "${clients[@]}"; do wait "$client"; done
}

# Each measurement starts from a copy of the same state.
use_seed() {
    rm -rf $VOLUME/work /run/slurmctld-guard
    cp -al $VOLUME/seed $VOLUME/work
    sync -f $VOLUME
}
stock() { configure $VOLUME/work && start slurmctld -D; }
guarded() {
    configure $LINK
    start slurmctld-guard --volume $VOLUME/work --durability required --snapshot-interval 0 -- slurmctld -D
    await is_durable
}

install -d -o slurm $VOLUME/seed
for queued in 0 10000; do
    configure $VOLUME/seed
    start slurmctld -D
    submit_many 4 $((queued / 4))
    stop
    for ((run = 0; run < runs; run++)); do
        # Each goes first in turn, so that a drift in the machine's speed favours neither.
        if ((run % 2)); then sides=(guarded stock); else sides=(stock guarded); fi
        for side in "${sides[@]}"; do
            use_seed
            $side
            for load in '16 20' '1 100'; do
                began=$EPOCHREALTIME
                submit_many "${load% *}" "${load#* }"
                echo "$queued ${load% *} $side $(perl -e "print $EPOCHREALTIME - $began")"
            done
            stop
        done
    done
done
