policy_sources += files('memory.c')
