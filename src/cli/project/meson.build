project_sources = files()
cli_sources += project_sources
