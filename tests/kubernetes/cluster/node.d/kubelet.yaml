apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://@STATE@/n@NUMBER@/containerd.sock
authentication: {x509: {clientCAFile: "@STATE@/pki/ca.crt"}}
registerWithTaints: [{key: hutch/pool, value: boxes, effect: NoSchedule}]
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true # a setting that it dislikes is then an error, not a write
oomScoreAdj: 0
podPidsLimit: 2048
maxPods: 240
resolvConf: ""
clusterDNS: [10.96.0.10]
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/flex
# A full disk must not cost us images that cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
