daemon_sources += files('caller.c', 'key_grants.c', 'keys.c', 'logins.c', 'tokens.c',
  '../../api/native/keys.c', '../../store/access.c')
