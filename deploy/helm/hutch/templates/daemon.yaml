{{- if .Values.daemon.enabled }}
{{- $name := include "hutch.name" . }}
# One daemon has the state to itself, and a StatefulSet never runs two.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hutch.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # so that an upgrade can replace a pod that never became ready
  selector:
    matchLabels: {{- include "hutch.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hutch.labels" . | nindent 8 }}
      annotations:
        hutch/settings: {{ list (include "hutch.manifest" .) .Values.tls | toJson | sha256sum | quote }}
        {{- with .Values.daemon.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {{ toJson .Values.daemon.nodeSelector }}
      tolerations: {{ toJson .Values.daemon.tolerations }}
      {{- with .Values.daemon.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: hutch
          image: {{ include "hutch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          # The volume's top belongs to root, and hutch wants a home that is its own.
          command:
            - /bin/sh
            - -ec
            - |
              mkdir -p -m 700 "$HUTCH_HOME"
              ln -sf /run/hutch/manifest/manifest.yaml "$HUTCH_HOME"
              hutch policy check "$HUTCH_HOME/manifest.yaml"
              exec hutch serve "$@"
            - start
          args:
            - --listen=0.0.0.0:7443
            - --tls-cert=/run/hutch/tls/tls.crt
            - --tls-key=/run/hutch/tls/tls.key
            {{- with .Values.daemon.previewDomain }}
            - {{ printf "--preview-domain=%s" . | quote }}
            {{- end }}
          env:
            - {name: HUTCH_HOME, value: /var/lib/hutch/home}
            {{- with .Values.daemon.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: api, containerPort: 7443}
            - {name: canary, containerPort: {{ .Values.canary.port }}}
          # This page needs no key, and is served by the daemon's one thread.
          startupProbe:
            httpGet: &page
              scheme: HTTPS
              port: api
              path: /dashboard/
              httpHeaders: [{name: Host, value: localhost}]
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          readinessProbe: {httpGet: *page, periodSeconds: 5, timeoutSeconds: 10}
          livenessProbe: {httpGet: *page, periodSeconds: 20, timeoutSeconds: 20, failureThreshold: 6}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.daemon.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/hutch}
            - {name: tmp, mountPath: /tmp}
            - {name: manifest, mountPath: /run/hutch/manifest, readOnly: true}
            # Not under /etc or /usr, which the gate may read.
            - {name: tls, mountPath: /run/hutch/tls, readOnly: true}
            {{- with .Values.daemon.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        - name: manifest
          configMap: {name: {{ $name }}}
        - name: tls
          secret: {secretName: {{ include "hutch.tlsSecret" . | quote }}, defaultMode: 0440}
        {{- with .Values.daemon.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.class }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
{{- end }}
