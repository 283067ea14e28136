# shellcheck shell=bash
# Fetches helm and promtool where they are missing. Source it after tests/lib.sh.

DEPLOY_TOOLS=$FLURM_CACHE_DIR/deploy-tools
PATH=$PATH:$DEPLOY_TOOLS/helm/bin:$DEPLOY_TOOLS/usr/bin

need_helm() {
    ! command -v helm >/dev/null || return 0
    local micromamba
    micromamba=$(command -v "${FLURM_MICROMAMBA:-micromamba}") ||
        die "install helm, or micromamba, which fetches it from conda-forge"
    say "fetching helm"
    as_root "$micromamba" create --quiet --yes --root-prefix "$DEPLOY_TOOLS/mamba" \
        --prefix "$DEPLOY_TOOLS/helm" --override-channels --channel conda-forge kubernetes-helm=4.2.0 >&2
}

# Unpacked and not installed, because Debian 12 has it in a package that starts a server.
need_promtool() {
    ! command -v promtool >/dev/null || return 0
    [ -z "${FLURM_SKIP_INSTALL:-}" ] || die "install promtool, which comes with Prometheus"
    say "fetching promtool"
    local dir
    dir=$(mktemp -d)
    as_root apt-get -qq update >&2 || true
    (cd "$dir" && { apt-get -qq download promtool || apt-get -qq download prometheus; } 2>/dev/null) ||
        die "apt has no promtool: install it from Prometheus' own release"
    as_root mkdir -p "$DEPLOY_TOOLS"
    dpkg-deb --fsys-tarfile "$dir"/*.deb | as_root tar -xC "$DEPLOY_TOOLS" ./usr/bin/promtool
    rm -r "$dir"
}
