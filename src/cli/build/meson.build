build_sources = files()
cli_sources += build_sources
