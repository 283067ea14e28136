#!/bin/bash
# Kills and power cuts, at random moments in a stream of submissions and cancellations.
#
#   soak.sh FAULTS on|off     With durability off, it fails unless a job is lost.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
faults=$1 durability=$2
# After this many faults the queue is checked and emptied, since a restart takes longer as it grows.
ROUND=20
export LC_ALL=C
touch accepted promised cancelled gone back

# stream NAME: each job has a name of its own, since an id may be used twice. Every other one is cancelled.
stream() {
    local n=0 count=0 id name
    until [ -e enough ]; do
        name=job-$1-$((++n))
        id=$(NAME=$name sbatch --parsable --hold --job-name "$name" --wrap "echo $name" 2>/dev/null) ||
            { await listens && continue; }
        echo "$id $name" >>accepted
        if ((count++ % 2)); then
            echo "$id $name" >>promised
        elif cancel "$id"; then
            echo "$id $name" >>cancelled
        else
            await listens
        fi
    done
}
has_cancelled() { (($(wc -l <cancelled) > $1)); }
restart() { guarded --durability "$durability"; }

# names_in FILE PREFIX: the ids and names that the jobs' files hold.
names_in() {
    find $LINK/hash.* -name "$1" -exec grep -aosH "$2job-[0-9-]*" {} + | sed "s/.*job\.\([0-9]*\).$1:$2/\1 /" | sort
}
check_queue() {
    squeue --noheader --states pending --format '%i %j' | sort >queued
    names_in script 'echo ' | comm -12 - <(names_in environment NAME= || true) >whole || true
    sort promised | comm -23 - <(comm -12 queued whole) >>gone
    sort cancelled | comm -12 - queued >>back
    lost | xargs -n 1 | grep -xFf <(cut -d' ' -f1 promised) >>named || true
}

configure $LINK MinJobAge=2
restart
for ((fault = 0; fault < faults; )); do
    streams=()
    for client in 1 2 3 4; do
        stream "$fault-$client" &
        streams+=($!)
    done
    for ((last = fault + ROUND; fault < faults && fault < last; fault++)); do
        await has_cancelled "$(wc -l <cancelled)"
        sleep "$(printf 0.%03d $((RANDOM % 100)))"
        case $((fault % 4)) in
        1) kill_slurmctld ;;
        3) kill_controller && forget_tickets ;;
        *) cut_power ;;
        esac
        restart
    done
    touch enough
    wait "${streams[@]}"
    check_queue
    ((fault < faults)) || break
    echo "$fault of $faults faults on $release after $SECONDS s" >&2
    cancel --partition main
    cat queued >>cancelled
    rm enough && : >promised
done

gone=$(wc -l <gone) back=$(sort -u back | wc -l) twice=$(cut -d' ' -f1 accepted | sort | uniq -d | wc -l)
outcome="$faults faults, $(wc -l <accepted) jobs, $(wc -l <cancelled) cancellations, durability $durability:"
outcome+=" $gone lost, $back back, $twice ids used twice"
if [ "$durability" = off ]; then
    ((gone > 0)) || fail "$outcome, so this test proves nothing"
else
    ((gone + back + twice == 0)) || fail "$outcome"
    expect "the jobs that were wrongly named as lost" "$(xargs <named)" ""
fi
passed "$outcome"
