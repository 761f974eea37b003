cli_parts += files('auth_file.c')
cli_sources += files(
  'archive.c', 'auth_file.c', 'cmd_ls.c', 'cmd_rm.c', 'commands.c', 'credentials.c', 'obtain.c',
  'progress.c')
