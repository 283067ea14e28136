#!/bin/bash
# crash-points.sh GUARD: kills a guard before its Nth call of each kind, for every N, and checks
# that the next guard ends with the same state as one that was left in peace.
set -euo pipefail
# shellcheck source=tests/lib.sh
. "$(dirname "$(readlink -f "$0")")/../lib.sh"
GUARD=$1
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# guard SITE [WRAPPER...]
guard() { "${@:2}" "$GUARD" --volume "$1/volume" --run-dir "$1/run" --lease-timeout 1 -- true 2>>"$1/log"; }

# Every name and every byte, apart from the term that found the lost job.
contents() { (cd "$1/run/state" && { find . && grep -ar '' . | tr -d '\0'; } | sed 's/term\.[0-9]*/term/' | sort); }

# Job 1 is saved, job 2 is lost, and a save was under way.
fill() {
    mkdir -p "$1"/hash.{1/job.1,2/job.2}
    cp "$FLURM_ROOT/bins/slurmctld-guard/tests/guard/job_state-24.11.5" "$1/job_state"
    echo lab >"$1/clustername"
    echo torn >"$1/node_state.new"
    printf 'one\0' >"$1/hash.1/job.1/script"
    printf 'two\0' >"$1/hash.2/job.2/script"
    head -c 4 /dev/zero | tee "$1"/hash.{1/job.1,2/job.2}/environment >/dev/null
}
adoption() { mkdir -p "$1" && fill "$1/volume"; }
takeover() { mkdir -p "$1/volume" && guard "$1" && fill "$1/run/state"; }

# crash_at_each START SYSCALLS
crash_at_each() {
    local n site
    for ((n = 1; ; n++)); do
        site=$(mktemp -d -p "$WORK")
        "$1" "$site"
        if guard "$site" strace -f -o /dev/null -e "trace=$2" -e "inject=$2:signal=KILL:when=$n"; then
            return
        elif [ $? != 137 ]; then
            die "strace did not kill the guard: $(cat "$site/log")"
        fi
        guard "$site" || die "no recovery from a crash in $1 at $2 $n: $(cat "$site/log")"
        contents "$site" | diff -a "$WORK/expected" - >&2 || die "a crash in $1 at $2 $n changed the state"
        echo >>"$WORK/crashes"
    done
}

adoption "$WORK/calm"
guard "$WORK/calm"
contents "$WORK/calm" >"$WORK/expected"
grep -aq 'lost-jobs/term/job.2/script:two' "$WORK/expected" || die "the lost job was not set aside"

workers=()
for start in adoption takeover; do
    for calls in /^rename /^link /^mkdir /^unlink /chmod /^symlink /^f.*sync; do
        crash_at_each $start "$calls" 2> >(grep -v Killed >&2) &
        workers+=($!)
    done
done
status=0
for worker in "${workers[@]}"; do wait "$worker" || status=1; done
[ $status = 0 ] || exit 1
echo "ok: recovered from $(wc -l <"$WORK/crashes") crashes"
