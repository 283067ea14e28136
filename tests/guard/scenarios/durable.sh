#!/bin/bash
# Each kind of answer is followed at once by a power cut. slurmctld runs behind a shell pipeline, as
# in Soperator's pod, and /run is mounted noexec, as on Debian.
#
#   durable.sh [SLURM_CONF_LINE...]
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
version=$(slurmctld -V | grep -o '[0-9]*\.[0-9]*' | head -n 1)
is_at_least() { [ "${version/./}" -ge "${1/./}" ]; }
# Only the root of 24.11 has slurmrestd.
has_rest() { [ "$version" = 24.11 ]; }
behind_a_pipe() { start slurmctld-guard -- bash -c 'slurmctld -D 2>&1 | cat'; }
power_cycle() { cut_power && behind_a_pipe; }
mkdir /run/slurmctld-guard
mount -t tmpfs -o noexec tmpfs /run/slurmctld-guard

cat >/primary-on <<'END'
#!/bin/sh
{ env; cat /proc/$$/maps; } >/tmp/started-by-slurmctld
END
chmod 755 /primary-on
if has_rest; then
    head -c 32 /dev/urandom | install -m 600 -o slurm /dev/stdin /jwt.key
    tokens=(AuthAltTypes=auth/jwt AuthAltParameters=jwt_key=/jwt.key)
fi
configure $LINK "${tokens[@]}" SlurmctldPrimaryOnProg=/primary-on "$@"
behind_a_pipe
await is_durable
await test -s /tmp/started-by-slurmctld
! grep guard-stage /tmp/started-by-slurmctld || fail "a program of slurmctld's has the guard's library"

# outlives WHAT ID STATE: the job is in that state after a power cut.
outlives() {
    power_cycle
    squeue --noheader --states all --jobs "$2" --format %T | grep -qx "$3" || fail "$1 was lost"
}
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

if has_rest; then
    SLURM_JWT=daemon SLURMRESTD_SECURITY=disable_unshare_files,disable_unshare_sysv \
        setpriv --reuid alice --regid alice --clear-groups slurmrestd -s slurmctld 127.0.0.1:6820 >>/rest.log 2>&1 &
    await curl --silent 127.0.0.1:6820
    job='{"job": {"script": "#!/bin/true", "hold": true, "environment": ["A=1"], "current_working_directory": "/"}}'
    answer=$(curl --silent --json "$job" --header "X-SLURM-USER-TOKEN: $(scontrol token | cut -d= -f2)" \
        127.0.0.1:6820/slurm/v0.0.42/job/submit)
    outlives "a job from the REST API" "$(grep -oPm1 '"job_id": *\K\d+' <<<"$answer")" PENDING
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
allocation=$(salloc --no-shell --immediate 2>&1 | sed -n 's/.*Granted job allocation //p')
outlives "an allocation" "$allocation" RUNNING
expect "the jobs named as lost" "$(lost)" ""
passed "each kind of answer outlived a power cut${*:+ with $*}"
