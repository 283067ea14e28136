# shellcheck shell=sh
# Prints PID:START_TIME of each slurmctld in this container. A pod may also see those of others.
slurmctld_processes() {
    own=$(cat /proc/self/cgroup)
    for process in /proc/[0-9]*; do
        read -r name <"$process/comm" && [ "$name" = slurmctld ] || continue
        [ "$(cat "$process/cgroup")" = "$own" ] && read -r stat <"$process/stat" || continue
        # shellcheck disable=SC2086 # into its fields
        set -- $stat
        echo "$1:${22}"
    done 2>/dev/null
}
