cli_sources += files('commands.c', 'project_name.c')
