cli_sources += files('cmd_dashboard.c', 'cmd_desktop.c',
  'cmd_env.c', 'cmd_key.c', 'cmd_port.c', 'listen.c', 'new_key.c', 'remote.c',
  'tls.c')
