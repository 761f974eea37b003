gate_sources += files()
gate_deps += dependency('libnghttp2')
