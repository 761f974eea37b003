memory_sources = files('export.c', 'import.c', 'pieces.c')
