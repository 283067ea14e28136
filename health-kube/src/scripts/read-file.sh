# shellcheck shell=sh
# Prints the file $1, which may be on a share that hangs.
exec timeout -s KILL 20 cat -- "$1"
