cli_sources += files('cmd_fork.c', 'cmd_snapshots.c', 'commands.c')
