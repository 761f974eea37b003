mirrors_sources = files('apt.c', 'apt_sources.c', 'caller.c', 'cargo.c', 'cargo_record.c',
  'go.c', 'mirrors.c', 'npm.c', 'pip.c', 'reach.c', 'site.c', 'toml.c', 'words.c')
