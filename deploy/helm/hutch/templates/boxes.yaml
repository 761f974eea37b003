{{- $namespace := include "hutch.boxesNamespace" . }}
{{- if and .Values.daemon.enabled (eq $namespace .Release.Namespace) }}
  {{- fail "boxes.namespace is the daemon's own, where its right to make pods would reach its Secrets. Give the boxes another." }}
{{- end }}
{{- if not (or .Values.daemon.enabled .Values.daemon.addresses) }}
  {{- fail "With daemon.enabled=false, set daemon.addresses to the CIDRs from which your daemon reaches the pods." }}
{{- end }}
{{- if .Values.boxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace | quote }}
  labels:
    {{- include "hutch.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
# A box dials nothing. hutch dials it, and the box's traffic goes to the gate over that connection.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "hutch.name" . }}-boxes
  namespace: {{ $namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hutch-box}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: 4817}]
      from:
        {{- if .Values.daemon.enabled }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "hutch.selector" . | nindent 14 }}
        {{- end }}
        {{- range .Values.daemon.addresses }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
---
# That a box cannot reach the canary proves something only if another pod can. A control pod is that
# other, and runs nothing of a box's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "hutch.name" . }}-control
  namespace: {{ $namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hutch-box, hutch/role: control}
  policyTypes: [Egress]
  egress:
    - ports: [{protocol: TCP, port: {{ .Values.canary.port }}}]
{{- with .Values.boxes.quota }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "hutch.name" $ }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "hutch.labels" $ | nindent 4 }}
spec:
  hard: {{- toYaml . | nindent 4 }}
{{- end }}
