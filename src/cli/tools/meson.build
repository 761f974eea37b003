cli_sources += files('commands.c', 'servers.c')
