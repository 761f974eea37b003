subdir('line')
cluster_sources = files('answer.c', 'boxes.c', 'canary.c', 'candidate.c', 'confine.c', 'errands.c',
  'main.c', 'pod.c', 'pools.c', 'reaper.c', 'reasons.c', 'records.c', 'settings.c',
  'api/call.c', 'api/credentials.c', 'api/follow.c', 'api/kubeconfig.c', 'api/plugin.c',
  'api/transport.c')
cluster_deps = [loop_dep, policy_dep, dependency('libcurl', version: '>= 7.77'),
  dependency('openssl'), dependency('libseccomp')]
