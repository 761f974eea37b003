cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

support_lib = static_library('support', files('support.c'), dependencies: [tree_dep, cmocka_dep])

foreach name : ['atomic_file', 'buf', 'capture', 'dir', 'frame', 'http_body', 'http_head', 'json',
    'launch_spec', 'msg', 'pack', 'record', 'tar', 'text', 'units', 'unpack', 'unpack_guards',
    'url']
  program = executable('test_' + name, 'test_' + name + '.c', link_with: support_lib,
    dependencies: [tree_dep, json_dep, cmocka_dep], c_args: '-Wno-unused-parameter')
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
endforeach
