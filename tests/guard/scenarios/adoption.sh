#!/bin/bash
# The guard takes a state over, names the jobs that a kill loses, and gives the state back.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
unguarded() { configure $VOLUME && start slurmctld -D; }

# Adoption, with a key mounted into the state as Soperator does.
touch /key $VOLUME/jwt_hs256.key
mount --bind /key $VOLUME/jwt_hs256.key
unguarded
submit 1 >/dev/null
stop
configure $LINK
guarded --durability off
expect "the adopted queue" "$(queue)" 1
scontrol reconfigure
await serves

# A save may fall into a burst, so try until one has lost something.
accepted=1
for _ in 1 2 3 4 5; do
    for n in 1 2 3 4 5; do accepted+=" $(submit "burst $n")"; done
    kill_slurmctld
    guarded --durability off
    [ "$(queue)" = "$accepted" ] || break
done
missing=$(lost)
expect "saved and lost jobs" "$(queue) $missing" "$accepted"
grep -q 'echo burst 5' $LINK/lost-jobs/term.*/"job.${accepted##* }/script" || fail "no script was kept"

# The hold on the ids has to outlast a restart.
stop
guarded --durability off
next=$((${accepted##* } + 1))
expect "the next id" "$(submit next)" $next
expect "the report after a clean stop" "$(lost)" "$missing"
before=$(queue)
stop

configure $VOLUME
if timeout 60 slurmctld -D >/tripwire 2>&1; then fail "slurmctld ran without the guard"; fi
grep -q moved-by-slurmctld-guard /tripwire || fail "$(cat /tripwire)"

# The way back.
# shellcheck disable=SC2012 # as in the manual
(cd $VOLUME && mv -f "$(ls -dv guard.v1/term.*/state.* | tail -n 1)"/* . && mv guard.v1 .guard.v1.old)
unguarded
expect "the queue after the way back" "$(queue)" "$before"
stop
passed "a kill lost the jobs $missing, and the guard named them"
