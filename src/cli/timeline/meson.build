cli_sources += files('audit.c', 'commands.c', 'replay.c')
