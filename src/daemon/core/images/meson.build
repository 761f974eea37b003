daemon_sources += files('../../api/native/images.c')
