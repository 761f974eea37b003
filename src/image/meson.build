image_sources = files('blob.c', 'config.c', 'confine.c', 'confine_calls.c', 'digest.c', 'link.c',
  'manifest.c', 'store.c', 'bundle.c', 'collect.c', 'draft.c', 'image.c', 'import.c', 'inflow.c',
  'layer.c', 'layer_file.c', 'members.c', 'place.c', 'traits.c', 'unpack.c', 'commit.c',
  'difference.c', 'export.c', 'flatten.c', 'likeness.c', 'listing.c', 'packer.c',
  'folder.c', 'sighting.c')
image_deps = [json_dep, tree_dep, dependency('libcrypto'), dependency('libarchive'),
  dependency('libseccomp'), dependency('libzstd'), dependency('zlib'), dependency('ext2fs'),
  dependency('com_err')]
subdir('ext4')
subdir('memory')
subdir('pull')
image_lib = static_library('image', image_sources, ext4_sources, memory_sources, pull_sources,
  dependencies: image_deps)
image_dep = declare_dependency(link_with: image_lib, dependencies: image_deps)
image_job_sources = files('../launcher/image_job.c', '../launcher/image_job_root.c',
  '../launcher/memory_import.c')
