# shellcheck shell=bash
# What the chart's scenarios need besides a lab. Source it after setup.sh.

# shellcheck source=tests/deploy/tools.sh
. "$FLURM_ROOT/tests/deploy/tools.sh"

# Finds helm, and gives the lab the image of deploy/Containerfile under the chart's default name.
prepare_chart() {
    need_helm
    FLURM_HELM=$(command -v helm)
    export FLURM_HELM
    need_packages buildah
    local images buildah tag=localhost/slurm-health-controller:0.2.0 profile=${FLURM_PROFILE:-debug}
    images=$("$LAB" dir)/images
    buildah=(buildah --storage-driver vfs --root "$images/store" --runroot "$images/run")
    [ "$EUID" = 0 ] || buildah=(sudo "${buildah[@]}")
    FLURM_IMAGE_BUILDER=${buildah[*]} "$FLURM_ROOT/deploy/build-image" $tag "${profile/debug/dev}" >/dev/null
    as_root rm -f "$images/chart.tar"
    "${buildah[@]}" push --quiet $tag "docker-archive:$images/chart.tar:$tag"
    "$LAB" load "$images/chart.tar" n1 n2
}

LAST_RELEASE=ff0747a

# Unpacks the last release from the repository's history, and gives the lab its image.
# FLURM_LAB_LAST_RELEASE_BIN_DIR names its programs, if they are built already.
prepare_last_release() {
    FLURM_LAST_RELEASE=$(cargo_target_dir)/release-$LAST_RELEASE
    export FLURM_LAST_RELEASE
    mkdir -p "$FLURM_LAST_RELEASE"
    git -C "$FLURM_ROOT" archive $LAST_RELEASE | tar -x -C "$FLURM_LAST_RELEASE"
    local programs=${FLURM_LAB_LAST_RELEASE_BIN_DIR:-}
    if [ -z "$programs" ]; then
        cargo build --manifest-path "$FLURM_LAST_RELEASE/Cargo.toml" --target-dir "$FLURM_LAST_RELEASE/target" \
            -p slurm-health-controller -p slurmctld-guard
        programs=$FLURM_LAST_RELEASE/target/debug
    fi
    "$LAB" load "$("$LAB" image last-release "$programs"/{slurm-health-controller,slurmctld-guard})" n1 n2
}
