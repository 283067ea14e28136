# shellcheck shell=bash
# Starting, finding and entering the lab's processes.

# await SECONDS COMMAND...: until it succeeds.
await() {
    local end=$((SECONDS + $1))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "timed out waiting for '$*': see the logs in $RUN/log"
        sleep 0.3
    done
}

# A pid file holds the pid and its start time, so a recycled pid is never used.
start_time() { cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null; }

save_pid() {
    local pid
    read -r pid _ </proc/self/stat
    echo "$pid $(start_time "$pid")" >"$RUN/$1.pid"
}

pid_of() {
    local pid started
    [ -s "$RUN/$1.pid" ] && read -r pid started <"$RUN/$1.pid" &&
        [ "$(start_time "$pid")" = "$started" ] && echo "$pid"
}

gone() { ! pid_of "$1" >/dev/null; }

exec_in_lab() {
    local pid
    pid=$(pid_of lab) || die "lab '$FLURM_KUBE_LAB' is not up: run '$SELF up'"
    unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
    export KUBECONFIG=$PKI/admin.conf KUBECACHEDIR=$RUN/kubectl-cache
    exec nsenter --target "$pid" --net --mount --pid --wd="$PWD" "$@"
}

in_lab() { (exec_in_lab "$@"); }

kubectl() { in_lab "$BIN/kubectl" "$@"; }

# daemon NAME COMMAND...: in the outer namespaces, with a log and a pid file.
daemon() { in_lab setsid -f "$SELF" _daemon "$@" </dev/null >>"$RUN/log/$1.log" 2>&1; }

in_node() {
    local node=$1 pid
    shift
    pid=$(pid_of "$node") || die "node $node is not running"
    (
        join_node_cgroup "$node"
        exec nsenter --target "$pid" --all env -i PATH=/k8s:/usr/sbin:/usr/bin "$@"
    )
}

# node_daemon NODE NAME COMMAND...: its pid, as the node sees it, goes to /run/NAME.pid there.
node_daemon() {
    # shellcheck disable=SC2016 # for the node's shell
    in_node "$1" setsid -f sh -c 'echo $$ >"/run/$0.pid"; exec "$@"' "${@:2}" \
        </dev/null >>"$RUN/log/$1-$2.log" 2>&1
}
