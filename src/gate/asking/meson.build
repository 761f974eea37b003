gate_sources += files('asking.c')
