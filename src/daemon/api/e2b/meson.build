daemon_sources += files('admit.c', 'code.c', 'connect.c', 'copies.c', 'create.c', 'entries.c', 'files.c',
  'front.c', 'job.c', 'life.c', 'list.c', 'network.c', 'notes.c', 'process_events.c',
  'process_tags.c', 'processes.c', 'reports.c', 'sandbox.c', 'upload.c', 'watch.c')
