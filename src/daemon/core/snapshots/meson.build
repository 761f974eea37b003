daemon_sources += files('fork.c', 'fork_request.c', 'jobs.c', 'snapshots.c',
  '../../api/native/snapshot_archives.c', '../../api/native/snapshots.c',
  '../../store/snapshots.c')
