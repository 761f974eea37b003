policy_sources += files('timeline.c')
