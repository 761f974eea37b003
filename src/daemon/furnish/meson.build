furnish_sources = files()
