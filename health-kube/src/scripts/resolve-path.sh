# shellcheck shell=sh
# Prints where the path $1 leads, or the path itself if its disk does not answer.
timeout -s KILL 5 readlink -f -- "$1" || printf '%s\n' "$1"
