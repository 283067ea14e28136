# shellcheck shell=sh
# Runs in the slurmctld container. $1: seconds until the commands are killed. $2: their slurm.conf.
# $3 and $4: the arguments of `vitals`. $5: the guard's program, if it is to be asked.
for program in timeout rm cut tr scontrol sinfo; do
    command -v $program >/dev/null || { echo "missing $program" && exit; }
done
# Slurm needs a file with a size. This one is writable under a read-only root, and unlinked at once.
file=/dev/shm/slurm-health-probe.$$
(set -C && printf '%s\n' "$2" >$file) || { echo "unwritable /dev/shm" && exit; }
exec 3<$file
rm $file
export SLURM_CONF=/dev/fd/3
run() {
    name=$1
    shift
    timeout -s KILL "$@" >/dev/null 2>&1
    echo "$name $?"
}
vitals "$3" "$4"
if [ -n "$5" ] && report=$("$5" status); then printf 'guard %s\n' "$report"; fi
echo started
run ping "$1" scontrol ping &
run sinfo "$1" sinfo --noheader --summarize --local
wait
