# Shaped like Soperator's controller. Its StatefulSet is OpenKruise's, which the lab lacks.
apiVersion: v1
kind: Service
metadata: {name: ctld}
spec:
  selector:
    app.kubernetes.io/name: slurmcluster
    app.kubernetes.io/instance: lab
    app.kubernetes.io/component: controller
    slurm.nebius.ai/controller-type: main
  ports: [{name: slurmctld, port: 6817, targetPort: slurmctld}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: jail}
spec:
  storageClassName: shared
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 64Mi}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  # Once, since the operator and not the pod keeps the jail's files.
  populate-jail: |
    #!/bin/bash -e
    [ ! -e /mnt/jail/etc/slurm/slurm.conf ] || exit 0
    mkdir -p /mnt/jail/etc/slurm
    cp /etc/{passwd,group} /mnt/jail/etc/
    cd /mnt/jail/etc/slurm
    cp /config/cgroup.conf .
    cp /config/slurm.conf slurm_base.conf.noedit
    : >slurm_k8s_extra.conf.noedit
    printf 'include %s\n' slurm_base.conf.noedit slurm_k8s_extra.conf.noedit >slurm.conf
    sync -f .
  # bash stays the first process, and passes no signal on.
  entrypoint: |
    #!/bin/bash
    rm -rf /etc/slurm
    ln -s /mnt/jail/etc/slurm /etc/slurm
    ln -sf /mnt/jail/etc/{passwd,group} /etc/
    # Where the harness looks.
    mkdir -p /state && ln -sfn $STATE_SAVE_LOCATION /state/slurm
    [ ! -e /control/before-start ] || . /control/before-start
    slurmctld -D 2>&1 | tee /var/log/slurmctld.log
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ctld}
spec:
  serviceName: ctld
  podManagementPolicy: Parallel
  selector:
    matchLabels: &main
      app.kubernetes.io/name: slurmcluster
      app.kubernetes.io/instance: lab
      app.kubernetes.io/component: controller
      slurm.nebius.ai/controller-type: main
  template:
    metadata: {labels: *main}
    spec:
      priorityClassName: lab-slurmctld
      nodeSelector: {lab/pool: $POOL}
      dnsPolicy: Default
      terminationGracePeriodSeconds: 30
      initContainers:
        - $INSTALL_GUARD
        - name: populate-jail
          image: localhost/slurm:lab
          command: [/lab/populate-jail]
          volumeMounts:
            - {name: scripts, mountPath: /lab}
            - {name: config, mountPath: /config}
            - {name: jail, mountPath: /mnt/jail}
        - {name: node-exporter, image: localhost/slurm:lab, restartPolicy: Always, args: [sleep, infinity]}
        - name: munge
          image: localhost/slurm:lab
          restartPolicy: Always
          command: [munged, --foreground, --force, --key-file=/keys/munge.key]
          startupProbe: {exec: {command: [munge, --no-input]}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 120}
          volumeMounts: [{name: keys, mountPath: /keys}, {name: munge-socket, mountPath: /run/munge}]
      containers:
        - name: slurmctld
          image: localhost/slurm:lab
          command: [$GUARD /lab/entrypoint]
          ports: [{name: slurmctld, containerPort: 6817}]
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          # No readiness probe. The timing is that of its /livez probe, which this Slurm cannot serve.
          livenessProbe:
            exec: {command: [scontrol, ping]}
            initialDelaySeconds: 10
            periodSeconds: 60
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: scripts, mountPath: /lab}
            - {name: control, mountPath: /control}
            - {name: guard, mountPath: /run/slurmctld-guard}
            - {name: jail, mountPath: /mnt/jail}
            - {name: munge-socket, mountPath: /run/munge}
            - {name: state, mountPath: /var/spool/slurmctld}
            - {name: keys, mountPath: /var/spool/slurmctld/jwt_hs256.key, subPath: jwt_hs256.key, readOnly: true}
      volumes:
        - {name: scripts, configMap: {name: scripts, defaultMode: 0755}}
        - {name: config, configMap: {name: slurm-config}}
        - {name: keys, secret: {secretName: slurm-key, defaultMode: 0400}}
        - {name: control, hostPath: {path: /control/$NAMESPACE}}
        - {name: guard, emptyDir: {}}
        - {name: munge-socket, emptyDir: {}}
        - {name: jail, persistentVolumeClaim: {claimName: jail}}
        - {name: state, persistentVolumeClaim: {claimName: state-ctld-0}}
