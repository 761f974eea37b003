subdir('project')
tree_lib = static_library('tree', dependencies: wire_dep, sources: tree_project_sources + files(
  'atomic_file.c', 'beneath.c', 'dir_attrs.c', 'gather.c', 'gather_find.c',
  'pack.c', 'replace.c', 'unpack.c'))
tree_dep = declare_dependency(link_with: tree_lib, dependencies: wire_dep)
