{{- with .Values.workloads }}
{{- if .enabled }}
{{- if le (int .priority) (int .placeholderPriority) }}
{{- fail "workloads.priority must be above workloads.placeholderPriority, or no placeholder would give way" }}
{{- end -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "globalName" $ }}-slurmctld
  # Kept after an uninstall: without its class, no slurmctld pod could be created again.
  annotations: {helm.sh/resource-policy: keep}
description: slurmctld, which a whole cluster waits for.
value: {{ int .priority }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "globalName" $ }}-placeholder
  annotations: {helm.sh/resource-policy: keep}
description: Holds room for a slurmctld.
value: {{ int .placeholderPriority }}
preemptionPolicy: Never
{{- end }}
{{- end }}
