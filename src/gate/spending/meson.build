gate_sources += files('spending.c')
