#!/bin/bash
# Where the hooks cannot work, slurmctld runs as it would without them, or is refused.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh

# cannot_serve WORDS COMMAND...: the reason has those words.
cannot_serve() {
    start slurmctld-guard -- "${@:2}"
    submit unprotected >/dev/null
    await status_has "\"Unavailable\",\"why\":\"[^\"]*$1"
    stop

    local code=0
    timeout 60 slurmctld-guard --durability required -- "${@:2}" >/refusal 2>&1 || code=$?
    expect "the exit code where durability is required" $code 125
    tail -n 1 /refusal | grep -q "durability is required, but .*$1" || fail "$(cat /refusal)"
}

configure $LINK
cannot_serve LD_PRELOAD env -i /usr/sbin/slurmctld -D
configure $LINK SlurmctldParameters=enable_rpc_queue
cannot_serve enable_rpc_queue slurmctld -D
install -d -o slurm /tmp/elsewhere
configure /tmp/elsewhere
cannot_serve StateSaveLocation slurmctld -D

configure $LINK
guarded --durability required
await is_durable
passed "the guard said what it cannot serve"
