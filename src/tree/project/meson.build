tree_project_sources = files('archive.c', 'digest.c', 'git_head.c', 'gitignore.c', 'manifest.c')
