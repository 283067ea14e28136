# Shaped like Slinky's controller. Its user is 401, and that of the lab's image 64030.
apiVersion: v1
kind: Service
metadata: {name: ctld}
spec:
  selector:
    app.kubernetes.io/name: slurmctld
    app.kubernetes.io/instance: lab
    controller.slinky.slurm.net/active: "true"
  ports: [{name: slurmctld, port: 6817, targetPort: slurmctld}]
---
apiVersion: v1
kind: Service
metadata: {name: ctld-internal}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: slurmctld, app.kubernetes.io/instance: lab}
  ports: [{name: slurmctld, port: 6817, targetPort: slurmctld}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  entrypoint: |
    #!/bin/bash -e
    mkdir -p /var/spool/slurmctld/lab
    rm -f /run/notify.socket
    # Where the harness looks.
    ln -sfn $STATE_SAVE_LOCATION /state/slurm
    [ ! -e /control/before-start ] || . /control/before-start
    exec supervisord --configuration /lab/supervisord.conf
  supervisord.conf: |
    [supervisord]
    nodaemon=true
    logfile=/dev/null
    logfile_maxbytes=0
    pidfile=/run/supervisord.pid
    [program:notify-socket]
    command=python3 /lab/notify-socket
    [program:slurmctld]
    command=sh -c 'echo $$ >/run/slurmctld.pid; exec slurmctld --systemd'
    environment=NOTIFY_SOCKET=/run/notify.socket
    stdout_logfile=/dev/fd/1
    stdout_logfile_maxbytes=0
    redirect_stderr=true
  notify-socket: |
    import pathlib, socket
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind("/run/notify.socket")
    while message := listener.recv(4096):
        pathlib.Path("/run/slurmctld.pid").write_bytes(message.partition(b"MAINPID=")[2])
  logfile: |
    #!/bin/bash -e
    [ -p /var/log/slurm/slurmctld.log ] || mkfifo /var/log/slurm/slurmctld.log
    exec cat <>/var/log/slurm/slurmctld.log
  reconfigure: |
    #!/bin/bash
    loaded=$(cat /etc/slurm/*.conf)
    while sleep 5; do
        now=$(cat /etc/slurm/*.conf)
        [ "$now" = "$loaded" ] || { scontrol reconfigure && loaded=$now; }
    done
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ctld}
spec:
  serviceName: ctld-internal
  replicas: $CONTROLLERS
  podManagementPolicy: Parallel
  selector:
    matchLabels: &ours {app.kubernetes.io/name: slurmctld, app.kubernetes.io/instance: lab}
  template:
    metadata:
      labels: {<<: *ours, app.kubernetes.io/component: controller}
    spec:
      priorityClassName: lab-slurmctld
      nodeSelector: {lab/pool: $POOL}
      dnsPolicy: Default
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *ours}}
      securityContext: {runAsNonRoot: true, runAsUser: 64030, runAsGroup: 64030, fsGroup: 64030}
      initContainers:
        - $INSTALL_GUARD
        - name: logfile
          image: localhost/slurm:lab
          restartPolicy: Always
          args: [/lab/logfile]
          startupProbe: {exec: {command: [test, -p, /var/log/slurm/slurmctld.log]}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 120}
          volumeMounts: [{name: scripts, mountPath: /lab}, {name: log, mountPath: /var/log/slurm}]
        - name: reconfigure
          image: localhost/slurm:lab
          restartPolicy: Always
          args: [/lab/reconfigure]
          volumeMounts:
            - {name: scripts, mountPath: /lab}
            - {name: etc, mountPath: /etc/slurm, readOnly: true}
            - {name: sack, mountPath: /run/slurmctld}
      containers:
        - name: slurmctld
          image: localhost/slurm:lab
          command: [$GUARD /lab/entrypoint]
          ports: [{name: slurmctld, containerPort: 6817}]
          # In place of /readyz and /livez, which this Slurm cannot serve.
          readinessProbe: {tcpSocket: {port: slurmctld}, periodSeconds: 1}
          livenessProbe:
            exec: {command: [scontrol, ping]}
            initialDelaySeconds: 60
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: scripts, mountPath: /lab}
            - {name: control, mountPath: /control}
            - {name: harness, mountPath: /state}
            - {name: run, mountPath: /run}
            - {name: guard, mountPath: /run/slurmctld-guard}
            - {name: sack, mountPath: /run/slurmctld}
            - {name: log, mountPath: /var/log/slurm}
            - {name: etc, mountPath: /etc/slurm, readOnly: true}
            - {name: state, mountPath: /var/spool/slurmctld}
      volumes:
        - {name: scripts, configMap: {name: scripts, defaultMode: 0755}}
        - name: etc
          projected:
            defaultMode: 0610
            sources: [{configMap: {name: slurm-config}}, {secret: {name: slurm-key}}]
        - {name: control, hostPath: {path: /control/$NAMESPACE}}
        - {name: harness, emptyDir: {}}
        - {name: run, emptyDir: {}}
        - {name: guard, emptyDir: {}}
        - {name: sack, emptyDir: {}}
        - {name: log, emptyDir: {}}
        - {name: state, persistentVolumeClaim: {claimName: state-ctld-0}}
