daemon_sources += files('entries.c', 'intake.c', 'memory.c')
daemon_sources += files('../../api/native/memory.c', '../../store/memory.c')
