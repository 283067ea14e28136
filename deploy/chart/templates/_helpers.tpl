{{- define "image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* For what belongs to no namespace, or to another one. */}}
{{- define "globalName" -}}
{{ .Release.Namespace }}-{{ .Release.Name }}
{{- end }}

{{/* The namespaces to watch, as a JSON list that is empty for all of them. */}}
{{- define "watched" -}}
{{- $named := append (.Values.watchNamespaces | default list) .Values.watchNamespace | compact | uniq -}}
{{- if not .Values.allNamespaces -}}
{{ $named | default (list .Release.Namespace) | toJson }}
{{- else if $named -}}
{{ fail "allNamespaces=true contradicts watchNamespaces and watchNamespace: set only one" }}
{{- else -}}
[]
{{- end -}}
{{- end }}

{{- define "selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "selector" . | nindent 2 }}
{{- end }}

{{/* A role with these rules, bound to the controller in a namespace or, with none, everywhere. */}}
{{- define "grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s-%s" (include "globalName" .root) .name -}}
{{- $metadata := dict "name" $name "labels" (include "selector" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{- include (printf "rules.%s" .name) .root }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .root.Release.Name | quote }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}
