#!/bin/bash
# Kills and power cuts, at random moments in a stream of submissions and cancellations.
#
#   soak.sh FAULTS on|off     With durability off, it fails unless a job is lost.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
faults=$1 durability=$2
export LC_ALL=C
touch accepted doomed cancelled

# Each job has a name of its own, since an id may be used twice. Every other one is cancelled.
stream() {
    local n=0 kept=0 id name complaint
    until [ -e enough ]; do
        name=job-$1-$((++n))
        id=$(sbatch --parsable --hold --job-name "$name" --wrap "echo $name" 2>/dev/null) || continue
        echo "$id $name" >>accepted
        ((++kept % 2)) || continue
        echo "$id $name" >>doomed
        if complaint=$(scancel "$id" 2>&1) && [ -z "$complaint" ]; then echo "$id $name" >>cancelled; fi
    done
}
has_cancelled() { (($(wc -l <cancelled) > $1)); }
restart() { guarded --durability "$durability"; }

configure $LINK
restart
for client in 1 2 3 4; do
    stream $client &
    streams+=($!)
done
for ((fault = 1; fault <= faults; fault++)); do
    await has_cancelled "$(wc -l <cancelled)"
    sleep "$(printf 0.%03d $((RANDOM % 100)))"
    if ((fault % 2)); then cut_power; else kill_controller && forget_tickets; fi
    restart
done
touch enough
wait "${streams[@]}"

squeue --noheader --states pending --format '%i %j' | sort >queued
(cd $LINK && find hash.* -name script -exec grep -aH '^echo ' {} + | sed 's/.*job\.\([0-9]*\).script:echo/\1/' | sort) >scripts
sort accepted | comm -23 - <(sort doomed) >promised
gone=$(comm -12 queued scripts | comm -13 - promised | wc -l)
back=$(sort cancelled | comm -12 - queued | wc -l)
twice=$(cut -d' ' -f1 accepted | sort | uniq -d | wc -l)
outcome="$faults faults, $(wc -l <accepted) jobs, $(wc -l <cancelled) cancellations, durability $durability:"
outcome+=" $gone lost, $back back, $twice ids used twice"
if [ "$durability" = off ]; then
    ((gone > 0)) || fail "$outcome, so this test proves nothing"
else
    ((gone + back + twice == 0)) || fail "$outcome"
fi
passed "$outcome"
