gate_sources += files('answer.c', 'billing.c', 'decoder.c', 'exchange.c', 'fields.c', 'filter.c',
  'filter_grpc.c', 'filter_websocket.c', 'foreign.c', 'identity.c', 'inject.c', 'notes.c',
  'response.c', 'scrub.c', 'spellings.c', 'vet.c')
gate_deps += [dependency('zlib'), dependency('libzstd'), dependency('libbrotlidec')]
