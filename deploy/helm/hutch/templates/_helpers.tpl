{{- define "hutch.name" -}}
{{ ternary .Release.Name (printf "%s-hutch" .Release.Name) (contains "hutch" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "hutch.boxesNamespace" -}}
{{ .Values.boxes.namespace | default (printf "%s-boxes" (include "hutch.name" .)) }}
{{- end }}

{{- define "hutch.image" -}}
{{- $repository := required "Set image.repository to where you pushed the image of deploy/Containerfile." .Values.image.repository -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "hutch.tlsSecret" -}}
{{ .Values.tls.secret | default (printf "%s-tls" (include "hutch.name" .)) }}
{{- end }}

{{- define "hutch.selector" -}}
app.kubernetes.io/name: hutch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hutch.labels" -}}
{{ include "hutch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The operator's manifest, and what the other objects of this chart depend on. */}}
{{- define "hutch.manifest" -}}
{{- $manifest := deepCopy .Values.manifest }}
{{- $section := $manifest.kubernetes }}
{{- range $key, $instead := dict "namespace" "boxes.namespace" "runtime_image" "image" "canary" "canary.port" "kubeconfig" "daemon.enabled=false" }}
  {{- if hasKey $section $key }}
    {{- fail (printf "The chart decides manifest.kubernetes.%s. Use %s instead." $key $instead) }}
  {{- end }}
{{- end }}
{{- $_ := set $section "namespace" (include "hutch.boxesNamespace" .) }}
{{- $_ := set $section "runtime_image" (include "hutch.image" .) }}
{{- $_ := set $section "canary" (dict "port" .Values.canary.port) }}
{{- $_ := merge $section (dict "pull_policy" .Values.image.pullPolicy "images" (dict "base" $section.image)) }}
{{- with concat .Values.image.pullSecrets ($section.pull_secrets | default list) | uniq }}
  {{- $_ := set $section "pull_secrets" . }}
{{- end }}
{{- with $pool := .Values.boxes.pool }}
  {{- $_ := set $section "isolation" ($section.isolation | default (dict "container" dict)) }}
  {{- range $nodes := $section.isolation }}
    {{- if not (hasKey $nodes "node_selector") }}
      {{- $_ := set $nodes "node_selector" (dict "hutch/pool" $pool) }}
      {{- $_ := set $nodes "tolerations" (append ($nodes.tolerations | default list) (dict "key" "hutch/pool" "value" $pool)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- merge $manifest (dict "version" 1 "backend" "kubernetes") | toPrettyJson }}
{{- end }}
