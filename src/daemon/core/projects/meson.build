daemon_sources += files('baselines.c', 'filling.c', 'original.c', 'records.c', 'saving.c', 'scan.c',
  '../../api/native/projects.c', '../../store/projects.c')
