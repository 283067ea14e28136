#!/bin/bash
# A supervisor below the guard restarts slurmctld, which gives the ids of unsaved jobs to new ones.
#
#   restart-in-place.sh ROUNDS
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
configure $LINK

# stream NAME
stream() {
    local n=0 id
    until [ -e enough ]; do
        n=$((n + 1))
        if id=$(submit "$1-$n-" 2>/dev/null); then echo "$id $1-$n-" >>accepted; else await listens; fi
    done
}
has_accepted() { (($(wc -l <accepted) > $1)); }

for ((round = 0; round < $1; round++)); do
    find $VOLUME -mindepth 1 -delete
    sync -f $VOLUME
    start slurmctld-guard -- bash -c 'echo $$ >/tmp/supervisor; while :; do slurmctld -D; done'
    rm -f enough && : >accepted
    streams=()
    for client in {1..6}; do
        stream "job-$client" &
        streams+=($!)
    done
    for _ in 1 2 3; do
        await has_accepted $(($(wc -l <accepted) + 6))
        kill -KILL "$(cat /tmp/slurmctld.pid)"
    done
    await has_accepted $(($(wc -l <accepted) + 6))
    touch enough
    wait "${streams[@]}"
    kill -STOP "$(cat /tmp/supervisor)"
    cut_power
    kill -KILL "$(cat /tmp/supervisor)"
    while read -r id name; do
        grep -qa "$name" $VOLUME/guard.v1/term.*/state.*/"hash.$((id % 10))/job.$id/script" ||
            fail "job $id has lost its script in round $round"
    done <accepted
done
passed "$(($1 * 3)) restarts below the guard, and a power cut after every third, lost no script"
