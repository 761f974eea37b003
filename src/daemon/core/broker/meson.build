daemon_sources += files(
  'broker.c', 'catalogue.c', 'credentials.c', 'drive_tools.c', 'handshake.c', 'mirror.c',
  'own_calls.c', 'pins.c', 'remote.c', 'server.c', 'server_box.c', 'stdio.c', 'tool_call.c',
  'verdict.c')
daemon_sources += files('../../api/native/tools.c', '../../api/native/vetting.c', '../../store/pins.c')
