#!/bin/bash
# The common answers are each followed at once by a power cut. slurmctld runs behind a shell pipeline, as
# in Soperator's pod, and /run is mounted noexec, as on Debian.
#
#   durable.sh [SLURM_CONF_LINE...]
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
restart() { start slurmctld-guard -- bash -c 'slurmctld -D 2>&1 | cat'; }
mkdir /run/slurmctld-guard
mount -t tmpfs -o noexec tmpfs /run/slurmctld-guard

cat >/primary-on <<'END'
#!/bin/sh
{ env; cat /proc/$$/maps; } >/tmp/started-by-slurmctld
END
chmod 755 /primary-on
configure $LINK SlurmctldPrimaryOnProg=/primary-on "$@"
restart
await is_durable
await test -s /tmp/started-by-slurmctld
! grep guard-stage /tmp/started-by-slurmctld || fail "a program of slurmctld's has the guard's library"

first=$(submit first)
outlives "a batch job" "$first" PENDING
scancel "$first"
outlives "a cancellation" "$first" CANCELLED
outlives "a heterogeneous job" "$(sbatch --parsable --hold -n1 : -n1 --wrap true)" PENDING
if is_at_least 24.05; then
    cancelled=$(submit cancelled)
    scancel --ctld "$cancelled"
    outlives "a cancellation by the controller" "$cancelled" CANCELLED
fi

# A reconfigure must neither wait for held answers for ever nor shed the hooks.
for _ in 1 2 3 4; do (for _ in $(seq 8); do submit busy || true; done) >>/tmp/accepted & streams+=($!); done
await test -s /tmp/accepted
timeout 60 scontrol reconfigure
wait "${streams[@]}"
array=$(sbatch --parsable --hold --array 1-3 --output /tmp/ran.%a --export ALL,WORD=whole --wrap 'printenv WORD')
outlives "an array after a reconfigure" "$array" PENDING
expect "the jobs lost in a reconfigure" "$(queue | xargs -n 1 | grep -vxFf - /tmp/accepted || true)" ""
start_node
scontrol release "$array"
await grep -qx whole /tmp/ran.3
# The array may still hold the node.
allocate() { allocation=$(salloc --no-shell --immediate 2>&1 | grep -oP 'Granted job allocation \K\d+'); }
await allocate
outlives "an allocation" "$allocation" RUNNING
expect "the jobs named as lost" "$(lost)" ""
passed "the common answers outlived a power cut${*:+ with $*}"
