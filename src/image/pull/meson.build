pull_sources = files('challenge.c', 'download.c', 'fetch.c', 'origin.c', 'pull.c', 'refusal.c',
  'registry.c', 'transfer.c')
image_deps += dependency('libcurl', version: '>= 7.77')
