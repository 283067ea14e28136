# shellcheck shell=sh
# Prints the path of slurm.conf, or the name of a program that the probes lack, or nothing.
for program in timeout cat readlink; do
    command -v $program >/dev/null || { echo "$program" && exit; }
done
# shellcheck disable=SC2016 # for the inner shell
exec timeout -s KILL 20 sh -c 'for file; do [ -e "$file" ] && echo "$file" && exit; done; true' \
    find "${SLURM_CONF:-/etc/slurm/slurm.conf}" /etc/slurm-llnl/slurm.conf /usr/local/etc/slurm.conf
