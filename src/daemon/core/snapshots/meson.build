daemon_sources += files('fit.c', 'fork.c', 'heritage.c', 'fork_request.c', 'jobs.c', 'snapshots.c',
  '../../api/native/snapshot_archives.c', '../../api/native/snapshots.c',
  'passport.c', '../../store/snapshots.c')
