cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

support_lib = static_library('support', files('support.c'), dependencies: [tree_dep, cmocka_dep])
# Parts of the daemon and of the CLI that need neither to run.
parts_deps = [policy_dep, dependency('libcrypto'), dependency('sqlite3')]
parts_lib = static_library('parts', furnish_sources, cli_parts, dependencies: parts_deps)
line_lib = static_library('line', line_sources,
  files('../../src/cluster/answer.c', '../../src/cluster/confine.c'),
  dependencies: [loop_dep, line_deps, dependency('openssl'), dependency('libseccomp')])
store_lib = static_library('store',
  files('../../src/daemon/store/db.c', '../../src/daemon/store/link.c',
    '../../src/daemon/store/migrations.c'),
  dependencies: [loop_dep, parts_deps])

# Meson does not notice a new file by itself: `touch tests/unit/meson.build`.
found = run_command('find', meson.current_source_dir(), '-name', 'test_*.c', '-printf', '%f ', check: true)
foreach file : found.stdout().split()
  name = file.substring(5, -2)
  program = executable('test_' + name, file,
    link_with: [support_lib, parts_lib, line_lib, store_lib],
    dependencies: [tree_dep, walls_dep, gate_dep, image_dep, cmocka_dep], c_args: '-Wno-unused-parameter')
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
endforeach
