policy_sources += files('tools.c')
