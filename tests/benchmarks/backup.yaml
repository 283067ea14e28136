# Slurm's own backup controller, on another node and on the primary's shared volume.
apiVersion: v1
kind: Service
metadata: {name: backup, namespace: $NAMESPACE}
spec:
  selector: {app: backup}
  ports: [{port: 6817}]
---
apiVersion: v1
kind: Pod
metadata:
  name: backup
  namespace: $NAMESPACE
  labels: {app: backup}
spec:
  nodeSelector: {lab/pool: $POOL}
  dnsPolicy: Default
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {app.kubernetes.io/name: slurmctld}}
  containers:
    - name: slurmctld
      image: localhost/slurm:lab
      args: [/lab/boot, slurmctld, -D]
      volumeMounts:
        - {name: scripts, mountPath: /lab}
        - {name: control, mountPath: /control}
        - {name: state, mountPath: /state}
  volumes:
    - {name: scripts, configMap: {name: scripts, defaultMode: 0755}}
    - {name: control, hostPath: {path: /control/$NAMESPACE}}
    - {name: state, persistentVolumeClaim: {claimName: state-ctld-0}}
