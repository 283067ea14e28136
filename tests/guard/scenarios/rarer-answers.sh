#!/bin/bash
# The answers that durable.sh leaves out, each followed at once by a power cut or given no save.
# shellcheck source=tests/guard/site.sh
. /tests/site.sh
restart() { guarded --durability required; }
has_rest_and_scrontab() { [ "$release" = 24.11 ]; }

if has_rest_and_scrontab; then
    head -c 32 /dev/urandom | install -m 600 -o slurm /dev/stdin /jwt.key
    tokens=(AuthAltTypes=auth/jwt AuthAltParameters=jwt_key=/jwt.key)
fi
configure $LINK ScronParameters=enable "${tokens[@]}"
restart
start_node

# queued_by COMMAND...: leaves it waiting, and prints the id that it was told.
queued_by() {
    local said
    said=$(mktemp)
    "$@" >"$said" 2>&1 &
    await grep -q 'queued and waiting' "$said"
    grep -oP 'job \K\d+(?= queued)' "$said"
}
outlives "a waiting srun" "$(queued_by srun --hold true)" PENDING
outlives "a waiting salloc" "$(queued_by salloc --hold true)" PENDING
outlives "a heterogeneous srun" "$(queued_by srun --hold -n1 true : -n1 true)" PENDING
het=$(queued_by salloc --hold -n1 : -n1 true)
outlives "a heterogeneous salloc" "$het+1" PENDING
cancel "$het"
outlives "the cancellation of a heterogeneous job" "$het+1" CANCELLED

array=$(sbatch --parsable --hold --array 1-3 --wrap true)
cancel "${array}_2"
outlives "an array" "${array}_1" PENDING
! squeue --noheader --array --format %i | grep -qx "${array}_2" || fail "a cancelled task is back"
named=$(sbatch --parsable --hold --job-name doomed --wrap true)
cancel --name doomed
outlives "a cancellation by name" "$named" CANCELLED

if has_rest_and_scrontab; then
    SLURM_JWT=daemon SLURMRESTD_SECURITY=disable_unshare_files,disable_unshare_sysv \
        setpriv --reuid alice --regid alice --clear-groups slurmrestd -s slurmctld 127.0.0.1:6820 >>/rest.log 2>&1 &
    await curl --silent 127.0.0.1:6820
    token=$(scontrol token | cut -d= -f2)
    rest() { curl --silent --fail --header "X-SLURM-USER-TOKEN: $token" "127.0.0.1:6820/slurm/v0.0.42/$1" "${@:2}"; }
    job='{"job": {"script": "#!/bin/true", "hold": true, "environment": ["A=1"], "current_working_directory": "/"}}'
    id=$(rest job/submit --json "$job" | grep -oPm1 '"job_id": *\K\d+')
    outlives "a job from the REST API" "$id" PENDING
    rest "job/$id" --request DELETE >/dev/null
    outlives "a cancellation by the REST API" "$id" CANCELLED

    printf '%s\n' '#SCRON --job-name yearly' '@yearly true' >/tmp/crontab
    scrontab /tmp/crontab
    outlives "a job from scrontab" "$(squeue --noheader --name yearly --format %i)" PENDING
fi

await node_is_up
# shellcheck disable=SC2016 # for the task
srun --immediate --unbuffered sh -c 'echo $SLURM_JOB_ID; exec sleep 600' >/tmp/running 2>>/log &
await test -s /tmp/running
running=$(cat /tmp/running)
outlives "a running srun" "$running" RUNNING
held=$(submit held)

# No save can create its file.
await mkdir $LINK/job_state.new
! cancel --signal CONT "$running" || fail "a signal was acknowledged though the save failed"
! cancel "$running.0" || fail "the cancellation of a step was acknowledged though the save failed"
timeout 60 salloc --hold true 2>/tmp/said || true
grep -q 'submit/allocate failed' /tmp/said || fail "salloc was acknowledged though the save failed: $(cat /tmp/said)"
# These may be answered under the lock that a save needs, so holding them would be a deadlock.
scontrol update JobId="$held" Comment=changed
scontrol hold "$held"
passed "srun, salloc and the rarer cancellations waited for the disk"
