daemon_sources += files('floods.c', 'timeline.c')
daemon_sources += files('../../store/chain.c', '../../store/events.c', '../../store/link.c')
daemon_sources += files('../../api/native/timeline.c')
