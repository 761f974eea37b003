# The shipped Dockerfiles are compiled in, so that the program needs no file beside it.
foreach image : ['base', 'code-interpreter', 'browser', 'desktop']
  cli_sources += custom_target(input: meson.project_source_root() / 'images' / image / 'Dockerfile',
    output: image + '.inc', capture: true, command: [embed, '@INPUT@'])
endforeach

build_parsers = files('dockerfile.c', 'dockerignore.c', 'lines.c', 'paths.c', 'wording.c')
cli_parts += build_parsers
cli_sources += build_parsers + files(
  'build.c', 'settings.c', 'stages.c', 'step_box.c', 'step_key.c', 'steps.c')
