daemon_sources += files('creation.c')
