daemon_sources += files('address.c', 'front.c', 'heads.c', 'relay.c', '../census.c',
  '../native/ports.c')
