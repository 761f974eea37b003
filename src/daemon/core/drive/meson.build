daemon_sources += files('../../api/native/drive.c')
