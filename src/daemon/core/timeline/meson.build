daemon_sources += files('floods.c', 'footprint.c', 'journal.c', 'replay.c', 'replay_box.c',
  'replay_compare.c', 'timeline.c')
daemon_sources += files('../../store/chain.c', '../../store/events.c', '../../store/link.c')
daemon_sources += files('../../api/native/timeline.c')
