cli_sources += custom_target(input: 'agents.yaml', output: 'agents.inc', capture: true,
  command: [embed, '@INPUT@'])
cli_sources += files('catalogue.c', 'command.c', 'endpoint.c', 'history.c', 'home.c', 'login.c',
  'login_file.c', 'minder.c', 'program.c', 'rows.c', 'setup.c', 'summary.c')
