toolchain_sources = files()
cli_sources += toolchain_sources
