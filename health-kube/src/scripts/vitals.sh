# shellcheck shell=sh
# Prints what the kernel shows of slurmctld, and touches no volume. $1: its port, as in /proc/net/tcp.
# $2: the guard's directory.
vitals() {
    for found in $(processes_named slurmctld); do
        echo "process $found $(cut -d' ' -f14,15 "/proc/${found%:*}/stat")"
        cut -d' ' -f1,3,22 "/proc/${found%:*}"/task/*/stat
    done
    if [ -e "$2/paused" ] || [ -e "$2/waiting-for-disk" ]; then echo paused; fi
    # A socket has an inode once it is accepted. 0A is the listener.
    cat /proc/net/tcp /proc/net/tcp6 | cut -d: -f2- | tr -s ' ' | cut -d' ' -f2,4,10 | while read -r own state inode; do
        [ "${own#*:}" = "$1" ] && [ "$state" != 0A ] && [ "$inode" != 0 ] && echo requests && break
    done
} 2>/dev/null
