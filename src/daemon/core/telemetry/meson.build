daemon_sources += files('post.c', 'telemetry.c')
daemon_sources += files('../../api/native/reports.c')
