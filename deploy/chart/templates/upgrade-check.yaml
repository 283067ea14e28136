{{/* An upgrade that takes the cluster-wide role away must leave no slurmctld unwatched by accident. */}}
{{- $wide := printf "%s-watched" (include "globalName" .) }}
{{- if and .Release.IsUpgrade (not .Values.allNamespaces) (not .Values.watchNamespace) (not .Values.watchNamespaces) }}
{{- if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $wide }}
{{- $namespaces := list }}
{{- range (lookup "health.slurm.io/v1" "SlurmControllerHealth" "" "").items }}
{{- $namespaces = append $namespaces .metadata.namespace | uniq }}
{{- end }}
{{- if without $namespaces .Release.Namespace }}
{{- fail (printf "this release watches every namespace, and would now watch only its own: add --set 'watchNamespaces={%s}'" (join "," $namespaces)) }}
{{- end }}
{{- end }}
{{- end }}
