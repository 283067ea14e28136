# The keys, and a worker that is also the client. For Slinky it also plays the operator, which gives
# the active label to the first controller that answers, or else to the first.
apiVersion: v1
kind: Secret
metadata: {name: slurm-key}
stringData:
  munge.key: the-key-of-a-throw-away-lab-0123456789
  slurm.key: the-key-of-a-throw-away-lab-0123456789
  jwt_hs256.key: the-key-of-a-throw-away-lab-0123456789
---
apiVersion: v1
kind: Service
metadata: {name: worker}
spec:
  selector: {app: worker}
  ports: [{port: 6818}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator}
rules: [{apiGroups: [""], resources: [pods], verbs: [patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data:
  boot: |
    #!/bin/bash -e
    cp /config/* /etc/slurm/
    install -o munge -m 600 /keys/munge.key /etc/munge/
    install -m 600 /keys/slurm.key /etc/slurm/
    install -d -o munge /run/munge
    setpriv --reuid munge --regid munge --clear-groups munged
    ! grep -q auth/slurm /etc/slurm/slurm.conf || /lab/label-active &
    exec slurmd -D -N worker
  label-active: |
    #!/bin/bash
    account=/var/run/secrets/kubernetes.io/serviceaccount
    pods=https://$KUBERNETES_SERVICE_HOST/api/v1/namespaces/$(<$account/namespace)/pods
    hosts=$(sed -n 's/^SlurmctldHost=\(.*\)(.*/\1/p' /etc/slurm/slurm.conf)
    while sleep 3; do
        active=
        [ "$hosts" = ctld-0 ] || active=$(scontrol ping | sed -n 's/.* at \(.*\) is UP/\1/p' | head -n 1)
        for pod in $hosts; do
            value=null
            [ "$pod" != "${active:-ctld-0}" ] || value='"true"'
            curl --silent --max-time 5 --output /dev/null --cacert $account/ca.crt --request PATCH \
                --header "Authorization: Bearer $(<$account/token)" \
                --header 'Content-Type: application/merge-patch+json' \
                --data '{"metadata": {"labels": {"controller.slinky.slurm.net/active": '$value'}}}' "$pods/$pod"
        done
    done
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  labels: {app: worker}
spec:
  nodeSelector: {lab/pool: base}
  dnsPolicy: Default
  terminationGracePeriodSeconds: 0
  containers:
    - name: slurmd
      image: localhost/slurm:lab
      args: [/lab/boot]
      volumeMounts:
        - {name: scripts, mountPath: /lab}
        - {name: config, mountPath: /config}
        - {name: keys, mountPath: /keys}
  volumes:
    - {name: scripts, configMap: {name: worker, defaultMode: 0755}}
    - {name: config, configMap: {name: slurm-config}}
    - {name: keys, secret: {secretName: slurm-key}}
