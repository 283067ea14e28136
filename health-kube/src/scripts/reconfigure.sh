# shellcheck shell=sh
# Reconfigures slurmctld once the kubelet has delivered the new files. Until then it prints nothing.
# $1: a slurm.conf that works. $2: the file that names the delivered revision. $3: the new revision.
export SLURM_CONF="$1"
if [ "$(cat "$2")" = "$3" ] && scontrol ping >/dev/null; then
    scontrol reconfigure 2>&1 && echo told || echo refused
fi
