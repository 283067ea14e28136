# exclusive: a ReadWriteOnce disk, attached to one node at a time, like a cloud's block device.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: exclusive.lab}
spec: {attachRequired: true, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: exclusive}
provisioner: exclusive.lab
---
# shared: every node can always write it, like NFS.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: shared.lab}
spec: {attachRequired: false, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shared}
provisioner: shared.lab
---
# ceph: an exclusive disk whose driver is named like Ceph's, which reads the out-of-service taint.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: rbd.csi.ceph.com.lab}
spec: {attachRequired: true, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ceph}
provisioner: rbd.csi.ceph.com.lab
