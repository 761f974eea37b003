cli_sources += files('command.c', 'image.c', 'kernel.c', 'modules.c', 'package.c', 'tool.c')
