# shellcheck shell=bash
# Prepares a lab for the scenarios or the demo. Source it after tests/lib.sh.

LAB=$FLURM_ROOT/tests/kubernetes/lab/lab

# Installs the lab while cargo builds. Arguments go to `cargo build`.
install_and_build() {
    # sudo resets PATH, and may ask for a password, which a background job cannot.
    FLURM_MICROMAMBA=${FLURM_MICROMAMBA:-$(command -v micromamba || true)}
    export FLURM_MICROMAMBA
    as_root true
    "$LAB" install &
    local installer=$!
    cargo build --manifest-path "$FLURM_ROOT/Cargo.toml" --quiet "$@"
    wait $installer
}

# Brings up the lab that FLURM_KUBE_LAB names, with the controller's image, CRDs and roles.
# It goes down when the calling script ends.
start_lab() {
    say "starting the Kubernetes lab '$FLURM_KUBE_LAB'"
    "$LAB" up $$
    trap '"$LAB" down' EXIT
    load_controller
}

load_controller() {
    local program
    program=$(cargo_target_dir)/${FLURM_PROFILE:-debug}/slurm-health-controller
    as_root cp --remove-destination "$program" "$("$LAB" dir)/"
    "$LAB" load "$("$LAB" image slurm-health-controller "$program")" n1 n2
    "$LAB" kubectl apply -f "$FLURM_ROOT/deploy/crds" -f "$FLURM_ROOT/tests/kubernetes/manifests/cluster.yaml" >/dev/null
    "$LAB" kubectl wait --for=condition=Established --timeout=120s crd --all >/dev/null
}
