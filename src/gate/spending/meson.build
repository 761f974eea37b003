gate_sources += files('bill.c', 'spending.c')
