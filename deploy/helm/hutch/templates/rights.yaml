apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "hutch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "hutch.name" . }}
  namespace: {{ include "hutch.boxesNamespace" . | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  # Only an event says why a pod's sandbox could not be made.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "hutch.name" . }}
  namespace: {{ include "hutch.boxesNamespace" . | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "hutch.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "hutch.name" . }}
    namespace: {{ .Release.Namespace | quote }}
