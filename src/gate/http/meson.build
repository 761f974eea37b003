gate_sources += files(
  'hop.c', 'http1.c', 'http1_framing.c', 'http1_hold.c', 'http1_request.c', 'http1_response.c', 'http2.c',
  'http2_body.c', 'http2_fields.c', 'http2_session.c', 'http2_stream.c', 'leaf.c', 'relay.c',
  'tls_flow.c', 'tls_inner.c', 'tls_open.c', 'tls_outer.c', 'trust.c')
nghttp2_dep = dependency('libnghttp2')
gate_deps += nghttp2_dep
# Distributions have added it to older versions.
if cc.has_function('nghttp2_option_set_stream_reset_rate_limit', dependencies: nghttp2_dep)
  gate_deps += declare_dependency(compile_args: '-DNGHTTP2_LIMITS_RESETS')
endif
