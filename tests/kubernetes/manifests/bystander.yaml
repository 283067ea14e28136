# Somebody else's pod, on the node that fails.
apiVersion: v1
kind: Pod
metadata: {name: bystander, namespace: $NAMESPACE}
spec:
  nodeName: $NODE
  dnsPolicy: Default
  containers: [{name: idle, image: localhost/pause:lab}]
