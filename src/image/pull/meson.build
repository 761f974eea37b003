pull_sources = files()
