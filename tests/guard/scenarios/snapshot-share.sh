#!/bin/bash
# Snapshots stay within their share of a real volume, and are whole while jobs stream in.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
SNAPSHOTS=$VOLUME/guard.v1/snapshots
share=$(($(df --block-size 1 --output=size $VOLUME | tail -n 1) / 100))
# submit_large: a script that takes about 2.3 MB of a snapshot, where the share is 10 MB.
submit_large() { { echo '#!/bin/true' && head -c 2000000 /dev/urandom | base64; } | sbatch --hold >/dev/null; }
names() { slurmctld-guard snapshot list | cut -d' ' -f1; }
is_gone() { [ ! -e "$SNAPSHOTS/$1.tar.gz" ]; }
fits() { (($(cat $SNAPSHOTS/*.tar.gz | wc -c) <= share)); }

configure $LINK
guarded --snapshot-interval 1 --snapshot-share 1
submit_large
(until [ -e enough ]; do submit stream >>accepted; done) &
stream=$!
await test -s accepted
promised=$(cat accepted)
first=$(slurmctld-guard snapshot take)
has_made_room() { oldest=${oldest:-$(names | grep -m1 -- -scheduled)} && is_gone "$oldest"; }
await has_made_room
touch enough
wait $stream
await fits
! is_gone "$first" || fail "a manual snapshot went before the scheduled ones"

stop
guarded --restore "$first" --snapshot-interval 1 --snapshot-share 1
for id in $promised; do state_is "$id" PENDING || fail "job $id is missing from a later snapshot"; done
for id in $(queue); do grep -qaE "echo stream|^#!/bin/true" $LINK/hash.*/job."$id"/script || fail "job $id has lost its script"; done

for _ in 1 2 3 4 5; do submit_large; done
await status_has '"snapshotFailure":"[^"]*snapshot-share'
await fits
submit 'after a failed snapshot' >/dev/null
passed "snapshots kept to their share, and one taken under load was whole"
