{{- if .Values.daemon.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "hutch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
data:
  manifest.yaml: |
    {{- include "hutch.manifest" . | nindent 4 }}
{{- end }}
