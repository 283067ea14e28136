# One slurmctld, labelled as Slinky labels it, and one slurmd whose pod is also the client.
# The lab has no DNS: addresses come from the Services' environment variables.
apiVersion: v1
kind: Service
metadata: {name: ctld, namespace: $NAMESPACE}
spec:
  selector: {app.kubernetes.io/name: slurmctld}
  ports: [{port: 6817}]
---
apiVersion: v1
kind: Service
metadata: {name: worker, namespace: $NAMESPACE}
spec:
  selector: {app: worker}
  ports: [{port: 6818}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts, namespace: $NAMESPACE}
data:
  boot: |
    #!/bin/bash
    set -e
    # After an API outage a kubelet may not know the Services yet. It will when it tries again.
    : "${CTLD_SERVICE_HOST:?}" "${WORKER_SERVICE_HOST:?}"
    echo SlurmUser=slurm >/etc/slurm/user.conf
    cat >/etc/slurm/slurm.conf <<E
    ClusterName=lab
    SlurmctldHost=ctld-0($CTLD_SERVICE_HOST)
    ${BACKUP_SERVICE_HOST:+SlurmctldHost=backup($BACKUP_SERVICE_HOST)}
    Include user.conf
    StateSaveLocation=${STATE:-/state/slurm}
    SlurmdSpoolDir=/var/spool/slurmd
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    MpiDefault=none
    MailProg=/bin/true
    ReturnToService=2
    SlurmdParameters=config_overrides
    NodeName=worker NodeAddr=$WORKER_SERVICE_HOST CPUs=4
    PartitionName=main Nodes=worker Default=YES
    E
    echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf
    install -d -o munge /run/munge
    install -d -o slurm /state/slurm /var/spool/slurmd
    setpriv --reuid munge --regid munge --clear-groups munged
    # Where a scenario breaks or delays the start.
    [ ! -e /control/before-start ] || . /control/before-start
    exec "$@"
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ctld, namespace: $NAMESPACE}
spec:
  serviceName: ctld
  selector:
    matchLabels: {app.kubernetes.io/name: slurmctld}
  template:
    metadata:
      labels: {app.kubernetes.io/name: slurmctld, app.kubernetes.io/component: controller}
    spec:
      priorityClassName: lab-slurmctld
      nodeSelector: {lab/pool: $POOL}
      dnsPolicy: Default
      containers:
        - name: slurmctld
          image: localhost/slurm:lab
          args: [/lab/boot, slurmctld, -D]
          readinessProbe: {tcpSocket: {port: 6817}, periodSeconds: 1}
          # Too slow to act in any scenario, so that every restart is the controller's.
          livenessProbe: {exec: {command: [scontrol, ping]}, periodSeconds: 300, timeoutSeconds: 10}
          volumeMounts:
            - {name: scripts, mountPath: /lab}
            - {name: control, mountPath: /control}
            - {name: state, mountPath: /state}
      volumes:
        - {name: scripts, configMap: {name: scripts, defaultMode: 0755}}
        - {name: control, hostPath: {path: /control/$NAMESPACE}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        storageClassName: $STORAGE_CLASS
        accessModes: [$ACCESS_MODE]
        resources: {requests: {storage: 256Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  namespace: $NAMESPACE
  labels: {app: worker}
spec:
  nodeSelector: {lab/pool: base}
  dnsPolicy: Default
  terminationGracePeriodSeconds: 0
  containers:
    - name: slurmd
      image: localhost/slurm:lab
      args: [/lab/boot, slurmd, -D, -N, worker]
      volumeMounts: [{name: scripts, mountPath: /lab}]
  volumes: [{name: scripts, configMap: {name: scripts, defaultMode: 0755}}]
