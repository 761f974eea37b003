daemon_sources += files('files.c', 'front.c', 'login.c', 'visitor.c')
daemon_sources += custom_target(input: web_files, output: 'web.inc', capture: true,
  command: [find_program(meson.project_source_root() / 'scripts/embed-web'), web_dir, '@INPUT@'])
