gate_sources += files(
  'hop.c', 'http1.c', 'http1_framing.c', 'http1_request.c', 'http1_response.c', 'http2.c',
  'http2_body.c', 'http2_fields.c', 'http2_session.c', 'http2_stream.c', 'leaf.c', 'relay.c',
  'tls_flow.c', 'tls_inner.c', 'tls_open.c', 'tls_outer.c', 'trust.c')
gate_deps += dependency('libnghttp2')
