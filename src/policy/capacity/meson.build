policy_sources += files('capacity.c')
