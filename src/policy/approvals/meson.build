policy_sources += files('approvals.c', 'asked.c')
