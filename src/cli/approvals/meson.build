cli_sources += files('commands.c', 'notices.c', 'prompt.c', 'requests.c', 'screen.c')
