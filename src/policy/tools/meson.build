policy_sources += files(
  'behalf.c', 'glob.c', 'redact.c', 'rules.c', 'schema.c', 'servers.c', 'shapes.c', 'tools.c')
