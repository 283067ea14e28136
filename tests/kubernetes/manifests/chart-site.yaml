# What a site brings to a SlurmController besides slurm.conf: a key, and a worker, which is also
# the client.
apiVersion: v1
kind: Secret
metadata: {name: slurm-key}
stringData:
  munge.key: the-key-of-a-throw-away-lab-0123456789
  slurm.key: the-key-of-a-throw-away-lab-0123456789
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
      args:
        - bash
        - -ec
        - |
          $FIRST
          cp /config/* /etc/slurm/
          install -o munge -m 600 /key/munge.key /etc/munge/
          install -m 600 /key/slurm.key /etc/slurm/
          install -d -o munge /run/munge
          setpriv --reuid munge --regid munge --clear-groups munged
          exec slurmd -D -N worker
      volumeMounts: [{name: config, mountPath: /config}, {name: key, mountPath: /key}]
  volumes:
    - {name: config, configMap: {name: slurm-config}}
    - {name: key, secret: {secretName: slurm-key}}
