daemon_sources += files('hold.c', 'request.c', 'stand_in.c', 'stops.c')
daemon_sources += files('../../api/native/stops.c', '../../store/stops.c')
