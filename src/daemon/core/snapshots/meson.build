daemon_sources += files('snapshots.c', '../box_origin.c', '../../api/native/snapshots.c',
  '../../store/snapshots.c')
