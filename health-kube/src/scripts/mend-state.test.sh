# shellcheck shell=sh
# Runs the script $1 on a state with old and new empty files, and fails unless only the old are mended.
cd "$(mktemp -d)" || exit
trap 'rm -r "$PWD"' EXIT
for id in 1 2 10 12; do
    mkdir -p hash.2/job.$id
    touch hash.2/job.$id/script hash.2/job.$id/environment
done
echo whole | tee hash.2/job.1/* hash.2/job.10/script >/dev/null
touch -d @50 clustername hash.2/job.1/* hash.2/job.2/* hash.2/job.10/*
sh -c "$1" mend . 100
[ ! -e clustername ] && [ ! -s hash.2/job.12/script ] && [ -s hash.2/job.2/environment ] &&
    grep -q whole hash.2/job.1/script && grep -q whole emptied-jobs/100/10/script &&
    ! sh hash.2/job.10/script
