#!/bin/bash
# The disk takes writes into memory and does not finish a sync. Answers wait, and the health
# controller can see why.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
FLAG=/run/slurmctld-guard/waiting-for-disk

# The volume becomes an image on another file system, which can be frozen.
umount $VOLUME
cp --sparse=always /disk.img /tmp/inner.img
mkdir /below
mount -o loop /disk.img /below
mv /tmp/inner.img /below
mount -o loop /below/inner.img $VOLUME
stall() {
    await test ! -e $FLAG
    trap 'fsfreeze --unfreeze /below' EXIT
    fsfreeze --freeze /below
}
resume() { trap - EXIT && fsfreeze --unfreeze /below; }
# The two things that the health controller looks for.
shows_the_disk() { [ -e $FLAG ] || ps -L -o stat= -p "$(cat /tmp/slurmctld.pid)" | grep -q D; }

configure $LINK MessageTimeout=100
guarded --lease-timeout 600
first=$(submit first)

# A save of Slurm's own that met the stall first would keep the guard from syncing anything.
for _ in 1 2 3 4 5; do
    stall
    submit second >/tmp/second &
    client=$!
    await shows_the_disk
    timeout 5 bash -c "until [ -e $FLAG ]; do sleep 0.1; done" && was_flagged=yes
    [ ! -s /tmp/second ] || fail "a job was acknowledged before its sync"
    resume
    wait $client
    [ -z "${was_flagged:-}" ] || break
done
expect "whether the guard said that it waits for the disk" "${was_flagged:-no}" yes

stall
scancel "$first" &
client=$!
await state_is "$first" CANCELLED
await shows_the_disk
kill -0 $client || fail "a cancellation was acknowledged before its sync"
resume
wait $client
await test ! -e $FLAG
is_durable || fail "a slow disk was taken for a broken one"
state_is "$(cat /tmp/second)" PENDING || fail "the job that waited is not there"
passed "answers waited for a slow disk, and it showed"
