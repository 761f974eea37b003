# hutch-pod links its libraries statically and hutch-cluster does not, so each names its own.
duct_lib = static_library('duct', files('duct.c', 'tls.c'), include_directories: src,
  dependencies: [dependency('openssl').partial_dependency(compile_args: true),
    dependency('libevent_core').partial_dependency(compile_args: true)])
