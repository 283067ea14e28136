# shellcheck shell=bash
# Prepares a lab for the scenarios or the demo. Source it after tests/lib.sh.

LAB=$FLURM_ROOT/tests/kubernetes/lab/lab

# Installs the lab while cargo builds the programs. FLURM_PROFILE may be `release`.
install_and_build() {
    # sudo resets PATH, and may ask for a password, which a background job cannot.
    FLURM_MICROMAMBA=${FLURM_MICROMAMBA:-$(command -v micromamba || true)}
    export FLURM_MICROMAMBA
    need_rust
    as_root true
    "$LAB" install &
    local installer=$!
    local profile=${FLURM_PROFILE:-debug}
    # The whole workspace, so that what `cargo test --workspace` has compiled is used again.
    cargo build --manifest-path "$FLURM_ROOT/Cargo.toml" --profile "${profile/debug/dev}" \
        --workspace --bin slurm-health-controller --bin slurmctld-guard
    wait $installer
}

# start_lab PURPOSE [--keep]: gives a lab with the controller's image, CRDs and roles. Unless
# FLURM_KUBE_LAB names one that is up, it is a new one, which goes down when the calling script ends.
start_lab() {
    export FLURM_KUBE_LAB=${FLURM_KUBE_LAB:-$1-$$}
    if ! "$LAB" is-up; then
        say "starting the Kubernetes lab '$FLURM_KUBE_LAB'"
        if [ "${2:-}" = --keep ]; then
            "$LAB" up
        else
            "$LAB" up $$
            trap stop_lab EXIT
        fi
    fi
    load_controller
}

# The logs are kept only after a failure.
stop_lab() {
    local status=$?
    "$LAB" down
    [ $status != 0 ] || as_root rm -rf "$("$LAB" dir)"
}

load_controller() {
    local program
    program=${FLURM_LAB_BIN_DIR:-$(cargo_target_dir)/${FLURM_PROFILE:-debug}}/slurm-health-controller
    as_root cp --remove-destination "$program" "$("$LAB" dir)/"
    "$LAB" load "$("$LAB" image slurm-health-controller "$program")" n1 n2
    "$LAB" load "$("$LAB" image slurmctld-guard "${program%/*}/slurmctld-guard")" n1 n2
    "$LAB" kubectl apply -f "$FLURM_ROOT/deploy/crds" -f "$FLURM_ROOT/tests/kubernetes/manifests/cluster.yaml" >/dev/null
    "$LAB" kubectl wait --for=condition=Established --timeout=120s crd --all >/dev/null
}
