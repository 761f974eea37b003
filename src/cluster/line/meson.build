line_sources = files('dialler.c', 'errands.c', 'identity.c', 'keeper.c', 'line.c', 'snapshots.c',
  'spec.c')
line_deps = [tree_dep, declare_dependency(link_with: duct_lib)]
