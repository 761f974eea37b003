daemon_sources += files('memory.c')
daemon_sources += files('../../api/native/memory.c')
