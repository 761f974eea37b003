daemon_sources += files('../../api/native/snapshots.c')
