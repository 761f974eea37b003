cli_sources += files('hiding.c', 'kits.c', 'search_path.c', 'toolchain.c', 'versions.c')
