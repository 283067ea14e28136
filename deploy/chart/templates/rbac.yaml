{{- if and (eq .Values.remediation "Observe") .Values.workloads.enabled }}
{{- fail "remediation=Observe needs workloads.enabled=false: rolling a workload deletes its pod" }}
{{- end }}
{{- define "rules.own" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [slurm-health-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [get]}
  {{- if eq .remediation "Node" }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  {{- end }}
{{- end }}

{{- define "rules.watched" }}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [get, list, watch, patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods, services], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- if ne .remediation "Observe" }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if eq .remediation "Node" }}
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  {{- end }}
  {{- if .workloads.enabled }}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers/status], verbs: [patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [services, persistentvolumeclaims], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
  {{- end }}
{{- end }}

{{- define "rules.cluster" }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get]}
  {{- if eq .remediation "Node" }}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  {{- if .allowNodeDeletion }}
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  {{- end }}
  {{- end }}
  {{- if .workloads.enabled }}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
  {{- end }}
{{- end }}

{{- define "rules.node-events" }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{- define "rules.node-leases" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "metadata" . | nindent 2 }}
{{ include "grant" (dict "root" . "name" "own" "namespace" .Release.Namespace) }}
{{ include "grant" (dict "root" . "name" "watched" "namespace" .Values.watchNamespace) }}
{{ include "grant" (dict "root" . "name" "cluster" "namespace" "") }}
{{ include "grant" (dict "root" . "name" "node-leases" "namespace" "kube-node-lease") }}
{{- if .Values.watchNamespace }}
{{ include "grant" (dict "root" . "name" "node-events" "namespace" "default") }}
{{- end }}
