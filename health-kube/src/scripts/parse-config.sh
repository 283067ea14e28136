# shellcheck shell=sh
# Has Slurm's parser read a config, and prints its complaints and then Slurm's version.
# $1: a slurm.conf that works. $2: a scratch directory. Then the name and the text of each file.
working=$1 scratch=$2
shift 2
rm -rf "$scratch"
mkdir "$scratch" || exit
while [ $# -gt 0 ]; do
    printf %s "$2" >"$scratch/$1" || exit
    shift 2
done
{ SLURM_CONF=$scratch/slurm.conf timeout 30 scontrol show hostnames a >/dev/null; } 2>&1
rm -r "$scratch"
SLURM_CONF=$working scontrol --version
