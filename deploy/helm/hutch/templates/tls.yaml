{{- if and .Values.daemon.enabled (not .Values.tls.secret) }}
{{- $name := include "hutch.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list "localhost" $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) }}
{{- with .Values.daemon.previewDomain }}
  {{- $hosts = append $hosts (printf "*.%s" .) }}
{{- end }}
{{- $addresses := list "127.0.0.1" }}
{{- range .Values.tls.names }}
  {{- if regexMatch "^[0-9.]+$|:" . }}
    {{- $addresses = append $addresses . }}
  {{- else }}
    {{- $hosts = append $hosts . }}
  {{- end }}
{{- end }}
{{- $names := concat $hosts $addresses | join "," }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "hutch.tlsSecret" .) }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ include "hutch.tlsSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
  annotations:
    hutch/names: {{ $names | quote }}
data:
  {{- /* Clients trust its authority, so an upgrade keeps it unless the names change. */}}
  {{- if eq (dig "metadata" "annotations" "hutch/names" "" $old) $names }}
  {{- toYaml $old.data | nindent 2 }}
  {{- else }}
  {{- $authority := genCA (printf "%s authority" $name) 3650 }}
  {{- $leaf := genSignedCert $name $addresses $hosts 3650 $authority }}
  ca.crt: {{ $authority.Cert | b64enc }}
  tls.crt: {{ $leaf.Cert | b64enc }}
  tls.key: {{ $leaf.Key | b64enc }}
  {{- end }}
{{- end }}
