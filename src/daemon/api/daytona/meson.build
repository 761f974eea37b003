daemon_sources += files('commands.c', 'download.c', 'errand.c', 'files.c', 'follow.c', 'front.c',
  'sandbox_request.c', 'sandboxes.c', 'session.c', 'sessions.c', 'transcript.c', 'upload.c')
