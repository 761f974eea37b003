daemon_sources += files('approvals.c')
daemon_sources += files('../../api/native/approvals.c')
