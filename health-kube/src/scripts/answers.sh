# shellcheck shell=sh
# Prints "yes" if slurmctld answers. $1: a slurm.conf that works.
# It asks twice, since some settings are fatal only once slurmctld's threads have started.
export SLURM_CONF="$1"
sinfo --local >/dev/null && sleep 3 && sinfo --local >/dev/null && echo yes
