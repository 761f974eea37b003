wire_lib = static_library('wire', dependencies: base_dep, sources: files(
  'frame.c', 'launcher.c', 'msg.c', 'record.c'))
wire_dep = declare_dependency(link_with: wire_lib, dependencies: base_dep)
