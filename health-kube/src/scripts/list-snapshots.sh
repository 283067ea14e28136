# shellcheck shell=sh
# Prints the snapshots as JSON. $1: the guard's program.
"$1" snapshot list --json
