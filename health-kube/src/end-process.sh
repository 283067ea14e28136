# shellcheck shell=sh
# Ends slurmctld as a kubelet would. $1: its processes, joined by commas. $2: seconds of grace.
survivors() {
    for found in $(slurmctld_processes); do
        case ",$1," in *",$found,"*) echo "${found%:*}" ;; esac
    done
}
pids=$(survivors "$1")
[ -n "$pids" ] || exit 0
echo ending
# shellcheck disable=SC2086 # a list
kill -s TERM $pids
sleep "$2"
for pid in $(survivors "$1"); do kill -s KILL "$pid"; done
