apiVersion: v2
name: slurm-health-controller
description: Runs slurmctld on Kubernetes and keeps it available
type: application
version: 0.2.0
appVersion: 0.2.0
# Sidecar containers, and minDomains in a topology spread.
kubeVersion: ">=1.30.0-0"
