image_sources = files()
image_deps = [loop_dep, tree_dep, dependency('libcrypto')]
image_dep = declare_dependency(dependencies: image_deps)
subdir('pull')
