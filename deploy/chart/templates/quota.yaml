{{- if hasPrefix "system-" (.Values.priorityClassName | default "") -}}
# GKE admits a pod of a system class only where a quota names that class. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
