guest_sources += files('start.c', 'steward.c')
