policy_sources += files('pods.c', 'shapes.c')
