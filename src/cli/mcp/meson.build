cli_sources += files('bridge.c', 'command.c', 'tether.c')
