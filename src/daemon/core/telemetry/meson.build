daemon_sources += files('telemetry.c')
daemon_sources += files('../../api/native/reports.c')
