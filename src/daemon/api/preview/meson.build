daemon_sources += files('address.c', 'front.c', 'heads.c', 'relay.c',
  '../native/ports.c')
