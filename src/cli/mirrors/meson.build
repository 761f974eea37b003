mirrors_sources = files()
