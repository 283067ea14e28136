# shellcheck shell=sh
# Ends slurmctld as a kubelet would. $1: its processes, joined by commas. $2: seconds of grace.
survivors() {
    for found in $(processes_named slurmctld); do
        case ",$1," in *",$found,"*) echo "${found%:*}" ;; esac
    done
}
pids=$(survivors "$1")
[ -n "$pids" ] || exit 0
# The guard wakes a stopped slurmctld so that it can save, if the lease allows.
for guard in $(processes_named slurmctld-guard); do pids="$pids ${guard%:*}"; done
echo ending
# shellcheck disable=SC2086 # a list
kill -s TERM $pids
sleep "$2"
for pid in $(survivors "$1"); do kill -s KILL "$pid"; done
