daemon_sources += files('../../api/native/projects.c')
