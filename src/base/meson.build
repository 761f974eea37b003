base_lib = static_library('base', include_directories: src, sources: files(
  'blame.c', 'buf.c', 'capture.c', 'checksum.c', 'clock.c', 'dir.c', 'err.c', 'fd.c', 'home.c',
  'home_format.c', 'log.c', 'mem.c', 'packet.c', 'proctree.c', 'random.c', 'restraint.c',
  'signals.c', 'suggest.c', 'text.c', 'units.c'))
base_dep = declare_dependency(link_with: base_lib, include_directories: src)
