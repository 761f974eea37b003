daemon_sources += files('intake.c', 'memory.c')
daemon_sources += files('../../api/native/memory.c')
