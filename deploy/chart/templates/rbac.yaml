{{- if and (eq .Values.remediation "Observe") .Values.workloads.enabled }}
{{- fail "remediation=Observe needs workloads.enabled=false: rolling a workload deletes its pod" }}
{{- end }}
{{- if and (eq .Values.remediation "Observe") (not .Values.slurmctldPods) }}
{{- fail "remediation=Observe needs slurmctldPods, the names of the pods that it may exec into, such as {controller-0}" }}
{{- end }}
{{- define "rules.own" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote .Release.Name }}], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [get]}
  {{- if eq .Values.remediation "Node" }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  {{- end }}
{{- end }}

{{- define "rules.watched" }}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [get, list, watch, patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], {{ with .Values.slurmctldPods }}resourceNames: {{ toJson . }}, {{ end }}verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- if ne .Values.remediation "Observe" }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], {{ with .Values.slurmctldPods }}resourceNames: {{ toJson . }}, {{ end }}verbs: [patch]}
  {{- end }}
  {{- if eq .Values.remediation "Node" }}
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  {{- end }}
  {{- if .Values.workloads.enabled }}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers/status], verbs: [patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [services, persistentvolumeclaims, secrets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
{{- end }}

{{- define "rules.cluster" }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get]}
  {{- if eq .Values.remediation "Node" }}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  {{- if .Values.allowNodeDeletion }}
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  {{- end }}
  {{- end }}
  {{- if .Values.workloads.enabled }}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
  {{- end }}
{{- end }}

{{- define "rules.node-events" }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{- define "rules.node-leases" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "metadata" . | nindent 2 }}
{{ include "grant" (dict "root" . "name" "own" "namespace" .Release.Namespace) }}
{{- range include "watched" . | fromJsonArray | default (list "") }}
{{ include "grant" (dict "root" $ "name" "watched" "namespace" .) }}
{{- end }}
{{ include "grant" (dict "root" . "name" "cluster" "namespace" "") }}
{{ include "grant" (dict "root" . "name" "node-leases" "namespace" "kube-node-lease") }}
{{- if and (eq .Values.remediation "Node") (not .Values.allNamespaces) }}
{{ include "grant" (dict "root" . "name" "node-events" "namespace" "default") }}
{{- end }}
