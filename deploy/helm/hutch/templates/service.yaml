{{- if .Values.daemon.enabled }}
{{- $name := include "hutch.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "hutch.selector" . | nindent 4 }}
  ports:
    - name: api
      appProtocol: https
      port: {{ .Values.service.port }}
      targetPort: api
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
# The canary admits anyone, so that only a box's own policy can be what stops the box.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "hutch.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 7443}
        - {protocol: TCP, port: {{ .Values.canary.port }}}
{{- with .Values.metrics.keySecrets }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge (include "hutch.labels" $ | fromYaml) $.Values.metrics.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "hutch.selector" $ | nindent 6 }}
  endpoints:
    {{- range . }}
    - port: api
      scheme: https
      path: /v1/metrics
      authorization:
        credentials: {name: {{ quote . }}, key: key}
      tlsConfig:
        ca:
          secret: {name: {{ include "hutch.tlsSecret" $ | quote }}, key: ca.crt}
      # The daemon answers only to the names in its certificate, and a pod's address is not one.
      relabelings:
        - targetLabel: __address__
          replacement: {{ printf "%s.%s.svc:%v" $name $.Release.Namespace $.Values.service.port }}
    {{- end }}
{{- end }}
{{- end }}
