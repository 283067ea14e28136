# A site's power-off Job. The scenario plays the BMC, through two files.
apiVersion: batch/v1
kind: CronJob
metadata: {name: power-off, namespace: $NAMESPACE}
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {lab/pool: base}
          dnsPolicy: Default
          containers:
            - name: power-off
              image: localhost/slurm:lab
              args:
                - sh
                - -c
                - echo "$FLURM_NODE_NAME" >/control/power-off; until [ -e /control/is-off ]; do sleep 1; done
              volumeMounts: [{name: control, mountPath: /control}]
          volumes: [{name: control, hostPath: {path: /control/$NAMESPACE}}]
