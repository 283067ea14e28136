# shellcheck shell=bash
# Fetches Kubernetes and builds the root file systems and images, once for all labs.

KUBERNETES_VERSION=1.34.3
KUBERNETES_PROGRAMS=(kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl)
NODE_PACKAGES=containerd,runc,containernetworking-plugins,iptables,iproute2,conntrack,etcd-server
NODE_PACKAGES+=,mount,tini,busybox-static,python3-grpcio
SLURM_PACKAGES=slurmctld,slurmd,slurm-client,munge,tini,supervisor,curl,slurm-wlm-jwt-plugin
# Named after their contents, so that a change of packages builds them again.
ROOTS=roots-$(cksum <<<"$NODE_PACKAGES $SLURM_PACKAGES" | cut -d' ' -f1)

install() {
    need_packages mmdebstrap debian-archive-keyring iproute2 openssl e2fsprogs python3 util-linux mount
    mkdir -p "$CACHE"
    exec 8>"$CACHE/install.lock"
    flock 8
    install_kubernetes
    [ -d "$CACHE/$ROOTS" ] || build_roots
}

install_kubernetes() {
    local program missing=()
    for program in "${KUBERNETES_PROGRAMS[@]}"; do
        [ -x "$BIN/$program" ] || missing+=("$program")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ -z "${FLURM_KUBERNETES_BIN:-}" ] || die "FLURM_KUBERNETES_BIN=$BIN lacks ${missing[*]}"
    local micromamba=${FLURM_MICROMAMBA:-micromamba}
    command -v "$micromamba" >/dev/null ||
        die "the lab needs Kubernetes $KUBERNETES_VERSION: install micromamba, which fetches it from" \
            "conda-forge, or set FLURM_KUBERNETES_BIN to a directory with ${KUBERNETES_PROGRAMS[*]}"
    say "fetching Kubernetes $KUBERNETES_VERSION"
    MAMBA_ROOT_PREFIX=$CACHE/mamba "$micromamba" create --quiet --yes --prefix "$CACHE/k8s" \
        --override-channels --channel conda-forge kubernetes-{server,node,client}=$KUBERNETES_VERSION >&2
}

build_roots() {
    local new=$CACHE/$ROOTS.new mirror node slurm
    mirror=$(debian_mirror)
    say "building the node's root and the Slurm image"
    rm -rf "$new"
    mkdir -p "$new/pause/bin" "$new/images"
    bootstrap "$NODE_PACKAGES" "$new/node" "$mirror" &
    node=$!
    bootstrap "$SLURM_PACKAGES" "$new/slurm" "$mirror" &
    slurm=$!
    wait $node
    wait $slurm
    cp "$new/node/usr/bin/busybox" "$new/pause/bin/"
    archive pause "$new/pause" '["/bin/busybox","sleep","inf"]' "$new/images/pause.tar"
    # Every pod shares the munge key that the package made.
    archive slurm "$new/slurm" '["tini","--"]' "$new/images/slurm.tar"
    unpack_images "$new"
    rm -rf "$new"/{pause,slurm,images}
    mv "$new" "$CACHE/$ROOTS"
}

bootstrap() {
    unshare --mount mmdebstrap --quiet --variant=essential --include="$1" \
        --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' trixie "$2" "$3"
}

# Unpacks the images once, into a containerd store that every node starts from.
unpack_images() {
    mkdir "$1/containerd"
    # shellcheck disable=SC2016 # for the inner shell
    unshare --net --mount --pid --fork bash -ec '
        mkdir -p "$0/node/var/lib/containerd" "$0/node/images"
        mount --rbind "$0/node" "$0/node"
        cd "$0/node"
        mount --bind "$0/containerd" var/lib/containerd
        mount --bind "$0/images" images
        mount -t proc proc proc
        mount -t tmpfs tmpfs run
        printf "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n" >run/config.toml
        chroot . containerd --config /run/config.toml --log-level fatal &
        for image in images/*.tar; do
            chroot . ctr --connect-timeout 60s --namespace k8s.io images import "$image" >/dev/null
        done
        kill $!
        wait' "$1"
}

# archive NAME ROOT ENTRYPOINT_JSON FILE [USER]: localhost/NAME:lab, in the format of `docker save`.
archive() {
    local dir
    dir=$(mktemp -d "$4.XXXX")
    tar -C "$2" --numeric-owner --exclude='./dev/*' -cf "$dir/layer.tar" .
    cat >"$dir/config.json" <<E
{"architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "os": "linux",
 "config": {"Env": ["PATH=/usr/sbin:/usr/bin:/bin"], "Entrypoint": $3, "User": "${5:-}"},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(openssl sha256 -r "$dir/layer.tar" | cut -c1-64)"]}}
E
    cat >"$dir/manifest.json" <<E
[{"Config": "config.json", "RepoTags": ["localhost/$1:lab"], "Layers": ["layer.tar"]}]
E
    tar -C "$dir" -cf "$4" manifest.json config.json layer.tar
    rm -r "$dir"
}

# image NAME PROGRAM...: the programs and their libraries; the first is the entrypoint. Prints the archive's path.
image() {
    local root=$RUN/images/$1.root
    mkdir -p "$root"
    cp "${@:2}" "$root/"
    { ldd "${@:2}" || true; } | { grep -oP '\s\K/\S+' || true; } | sort -u | xargs -r cp -L --parents -t "$root"
    chmod -R a+rX "$root"
    archive "$1" "$root" "[\"/${2##*/}\"]" "$RUN/images/$1.tar" 65532:65532
    rm -r "$root"
    echo "$RUN/images/$1.tar"
}

load() {
    local node
    for node in "${@:2}"; do
        in_node "$node" ctr --namespace k8s.io images import - <"$1" >/dev/null
    done
}
