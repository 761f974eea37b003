ext4_sources = files('blocks.c', 'ext4.c', 'journal.c')
