daemon_sources += files('broker.c')
daemon_sources += files('../../api/native/tools.c')
