daemon_sources += files('timeline.c')
daemon_sources += files('../../api/native/timeline.c')
