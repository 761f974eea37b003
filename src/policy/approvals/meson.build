policy_sources += files('approvals.c')
