# shellcheck shell=sh
# Prints the state directory and the report of the guard $1, or nothing while it waits for its lease.
# Neither command touches the state volume.
report=$("$1" status) && readlink "${1%/*}/state" && echo "$report"
true
