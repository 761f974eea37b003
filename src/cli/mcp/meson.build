cli_sources += files('command.c')
