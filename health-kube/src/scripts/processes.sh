# shellcheck shell=sh
# Prints PID:START_TIME of each process named $1 in this container. A pod may also see those of others.
processes_named() {
    wanted=$1
    own=$(cat /proc/self/cgroup)
    for process in /proc/[0-9]*; do
        read -r name <"$process/comm" || continue
        # Debian's slurmctld is a link to slurmctld-wlm, whose name it takes when it reconfigures.
        [ "${name%-wlm}" = "$wanted" ] || continue
        [ "$(cat "$process/cgroup")" = "$own" ] || continue
        read -r stat <"$process/stat" || continue
        # shellcheck disable=SC2086 # into its fields
        set -- $stat
        echo "$1:${22}"
    done 2>/dev/null
}
