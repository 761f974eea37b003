project_parts = files('hidden.c', 'report.c', 'tally.c')
cli_parts += project_parts
cli_sources += project_parts + files('baseline.c', 'changes.c', 'commits.c', 'contents.c',
  'git_config.c', 'host_git.c', 'project.c', 'repository.c', 'repository_above.c', 'repository_pack.c',
  'sieve.c', 'staging.c', 'unapplied.c', 'view.c', 'workroom.c')
