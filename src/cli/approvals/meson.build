cli_sources += files('commands.c', 'requests.c')
