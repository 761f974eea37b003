gate_sources += files(
  'box_side.c', 'login.c', 'messages.c', 'scram.c', 'server_side.c', 'session.c')
