# shellcheck shell=bash
# Helpers shared by the test scripts, the labs and the demos. Source it; it runs nothing.

FLURM_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export FLURM_CACHE_DIR=${FLURM_CACHE_DIR:-/var/cache/flurm}
# An ordinary user's PATH lacks these on Debian.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# as_root COMMAND...: runs it as root, keeping the FLURM_* variables and apt's proxies.
as_root() {
    if [ "$EUID" = 0 ]; then
        "$@"
        return
    fi
    command -v sudo >/dev/null || die "'$1' needs root: install sudo, or run this as root"
    local name kept=()
    for name in $(compgen -e); do
        case $name in FLURM_* | http_proxy | https_proxy | no_proxy) kept+=("$name=${!name}") ;; esac
    done
    sudo env "${kept[@]}" "$@"
}

# become_root "$@": runs the calling script again as root, unless it is root already.
become_root() {
    [ "$EUID" != 0 ] || return 0
    as_root "$(readlink -f "$0")" "$@"
    exit
}

# need_packages PACKAGE...: installs the Debian packages that are missing.
# Elsewhere, FLURM_SKIP_INSTALL=1 says that their equivalents are there.
need_packages() {
    [ -z "${FLURM_SKIP_INSTALL:-}" ] || return 0
    command -v apt-get >/dev/null ||
        die "only Debian and its relatives are set up automatically: install the equivalents of '$*', then set FLURM_SKIP_INSTALL=1"
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    # One unreachable third-party source fails the update, yet the install may well work.
    as_root "${apt[@]}" update >&2 || true
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
        die "could not install ${missing[*]}"
}

# Prints the Debian mirror: FLURM_DEBIAN_MIRROR, or the one that apt uses here.
debian_mirror() {
    local mirror=${FLURM_DEBIAN_MIRROR:-}
    [ -n "$mirror" ] || mirror=$(apt_mirror)
    if [ -z "$mirror" ] && command -v apt-get >/dev/null; then
        as_root apt-get -qq update >&2 || true
        mirror=$(apt_mirror)
    fi
    [ -n "$mirror" ] || die "apt knows no Debian mirror: set FLURM_DEBIAN_MIRROR to the URL of one"
    echo "$mirror"
}

apt_mirror() {
    # shellcheck disable=SC2016 # apt's own placeholder
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p || true
}

# Rust links with the system's C compiler, which rustup does not bring.
need_rust() {
    command -v cargo >/dev/null || die "cargo is not on PATH: install Rust with rustup"
    [[ $(cc -print-file-name=crt1.o 2>/dev/null) = /* ]] || need_packages gcc libc6-dev
}

# Prints cargo's target directory. Call it as the user who builds.
cargo_target_dir() {
    cargo metadata --manifest-path "$FLURM_ROOT/Cargo.toml" --format-version 1 --no-deps |
        sed -n 's/.*"target_directory":"\([^"]*\)".*/\1/p'
}

# stage NAME COMMAND...: runs it and says how long it took. The caller's `set -e` stops at a failure.
stage() {
    local started=$SECONDS
    say "$1"
    "${@:2}"
    say "$1: passed in $((SECONDS - started)) s"
}
