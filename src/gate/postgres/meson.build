gate_sources += files()
