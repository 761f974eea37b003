cli_sources += files('commands.c', 'cost.c')
