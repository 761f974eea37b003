daemon_sources += files('hearing.c', 'launch.c', 'resident.c')
daemon_sources += custom_target(input: meson.project_source_root() / 'src/residents/resident.py',
  output: 'resident.py.inc', capture: true, command: [embed, '@INPUT@'])
