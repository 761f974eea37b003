tree_dep = declare_dependency(dependencies: wire_dep)
