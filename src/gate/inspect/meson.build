gate_sources += files()
gate_deps += [dependency('zlib'), dependency('libzstd'), dependency('libbrotlidec')]
