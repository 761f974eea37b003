daemon_sources += files('stops.c')
daemon_sources += files('../../api/native/stops.c')
