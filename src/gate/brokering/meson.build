gate_sources += files('brokering.c')
