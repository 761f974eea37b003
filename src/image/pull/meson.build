pull_sources = files('download.c', 'fetch.c', 'headers.c', 'origin.c', 'pull.c', 'refusal.c',
  'registry.c', 'transfer.c')
image_deps += dependency('libcurl', version: '>= 7.77')
