# docs/kubernetes.md explains these. Only image.repository has to be given.

# Built from deploy/Containerfile. The daemon runs it, and so does each box's init container.
image:
  repository: ""
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  # Names of Secrets, which must be both in this namespace and in the boxes'.
  pullSecrets: []

# HUTCH_HOME/manifest.yaml. The chart adds `backend`, and in `kubernetes` the namespace, the runtime
# image, the canary's port and the pool.
manifest:
  kubernetes:
    image: debian:12-slim
    isolation:
      container: {}
    warm:
      default: 2

boxes:
  namespace: ""  # RELEASE-boxes
  createNamespace: true
  # Boxes run on nodes with the label hutch/pool=POOL, and tolerate a taint of the same name and
  # value. An isolation with a node_selector of its own is left alone. "" means any node.
  pool: boxes
  # The `hard` of a ResourceQuota, such as {pods: 500}.
  quota: {}

canary:
  port: 7444

service:
  type: ClusterIP
  port: 7443
  nodePort: null
  annotations: {}

tls:
  # A Secret with tls.crt and tls.key. Without one, the chart makes an authority and a certificate.
  secret: ""
  # More names and IP addresses for that certificate, beside the Service's and localhost.
  names: []

storage:
  size: 20Gi
  class: ""  # the cluster's default

daemon:
  # false installs only what a daemon outside the cluster needs.
  enabled: true
  # The CIDRs from which such a daemon reaches the pods.
  addresses: []
  previewDomain: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  # As a container has them: for a proxy, mirrors, and the files and variables that secrets come from.
  # Mount nothing secret under /etc or /usr, which the gate may read.
  env: []
  volumes: []
  volumeMounts: []

metrics:
  # For the Prometheus operator: a ServiceMonitor, with an endpoint for each Secret named here. Each
  # has under `key` a key of the principal whose metrics it gets.
  keySecrets: []
  labels: {}
