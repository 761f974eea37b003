daemon_sources += files('front.c')
