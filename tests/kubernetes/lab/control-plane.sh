# shellcheck shell=bash
# etcd, the API server with RBAC, the controller manager, the scheduler and the disk controller.

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)

# identity NAME SUBJECT [SAN]: a key, a certificate and a kubeconfig.
identity() {
    openssl req -x509 "${new_key[@]}" -subj "$2" -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" \
        -addext basicConstraints=CA:FALSE ${3:+-addext "subjectAltName=$3"} \
        -keyout "$PKI/$1.key" -out "$PKI/$1.crt" 2>/dev/null
    cat >"$PKI/$1.conf" <<E
{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
 "clusters": [{"name": "lab", "cluster": {"server": "https://$API:6443", "certificate-authority": "ca.crt"}}],
 "users": [{"name": "lab", "user": {"client-certificate": "$1.crt", "client-key": "$1.key"}}],
 "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]}
E
}

make_identities() {
    openssl req -x509 "${new_key[@]}" -subj /CN=lab-ca -addext keyUsage=keyCertSign \
        -keyout "$PKI/ca.key" -out "$PKI/ca.crt" 2>/dev/null
    openssl genrsa -out "$PKI/sa.key" 2048 2>/dev/null
    identity apiserver /CN=apiserver "IP:$API,IP:10.96.0.1,DNS:kubernetes.default.svc"
    identity admin /O=system:masters/CN=admin
    identity manager /CN=system:kube-controller-manager
    identity scheduler /CN=system:kube-scheduler
    identity proxy /CN=system:kube-proxy
}

start_control_plane() {
    make_identities
    daemon etcd "$NODE_ROOT/usr/bin/etcd" --data-dir "$RUN/etcd" --unsafe-no-fsync \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
    daemon apiserver "$BIN/kube-apiserver" --etcd-servers http://127.0.0.1:2379 \
        --advertise-address "$API" --bind-address "$API" --service-cluster-ip-range 10.96.0.0/16 \
        --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
        --admission-control-config-file "$HERE/admission.yaml" --feature-gates "${FLURM_KUBE_FEATURE_GATES:-}" \
        --audit-policy-file "$HERE/audit.yaml" --audit-log-path "$RUN/log/requests.log" --audit-log-maxsize 1000 \
        --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
        --client-ca-file "$PKI/ca.crt" --kubelet-certificate-authority "$PKI/ca.crt" \
        --kubelet-client-certificate "$PKI/admin.crt" --kubelet-client-key "$PKI/admin.key" \
        --kubelet-preferred-address-types InternalIP \
        --service-account-issuer https://kubernetes.default.svc \
        --service-account-key-file "$PKI/sa.key" --service-account-signing-key-file "$PKI/sa.key"
    await 180 kubectl get --raw /readyz
    daemon manager "$BIN/kube-controller-manager" --kubeconfig "$PKI/manager.conf" --secure-port 0 \
        --feature-gates "${FLURM_KUBE_FEATURE_GATES:-}" \
        --leader-elect=false --use-service-account-credentials --root-ca-file "$PKI/ca.crt" \
        --service-account-private-key-file "$PKI/sa.key" --flex-volume-plugin-dir "$RUN/flex"
    daemon scheduler "$BIN/kube-scheduler" --kubeconfig "$PKI/scheduler.conf" --secure-port 0 \
        --leader-elect=false
    # Root's way in from outside the namespaces, far cheaper to poll than kubectl.
    daemon api-socket "$BIN/kubectl" proxy --unix-socket "$RUN/api.sock" --reject-paths '^$'
    daemon disk-controller python3 -Bu "$HERE/disk_controller.py" "$RUN"
    kubectl apply -f "$HERE/storage.yaml" >/dev/null
}
