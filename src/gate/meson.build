gate_sources = files('flow.c')
gate_deps = [loop_dep, policy_dep, dependency('openssl'), dependency('libcares'),
  dependency('libseccomp')]
foreach part : ['http', 'inspect', 'postgres']
  subdir(part)
endforeach
gate_lib = static_library('gate', gate_sources, dependencies: gate_deps)
gate_dep = declare_dependency(link_with: gate_lib, dependencies: gate_deps)
