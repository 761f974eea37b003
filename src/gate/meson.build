gate_sources = files(
  'admit.c', 'boxes.c', 'channel.c', 'confine.c', 'confine_calls.c', 'confine_files.c', 'conn.c',
  'dial.c', 'flow.c', 'lane.c', 'link.c', 'meter.c', 'pour.c', 'proxy.c', 'race.c', 'relay.c',
  'report.c', 'resolve.c', 'sniff.c', 'socket.c', 'stream.c', 'visit.c')
gate_deps = [loop_dep, policy_dep, dependency('openssl'), dependency('libcares'),
  dependency('libseccomp')]
foreach part : ['asking', 'brokering', 'http', 'inspect', 'postgres', 'spending']
  subdir(part)
endforeach
gate_lib = static_library('gate', gate_sources, dependencies: gate_deps)
gate_dep = declare_dependency(link_with: gate_lib, dependencies: gate_deps)
