# The shipped Dockerfile is compiled in, so that the program needs no file beside it.
shipped = import('fs').read(meson.project_source_root() / 'images/base/Dockerfile')
shipped = shipped.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'shipped_text.h', configuration: {'SHIPPED_DOCKERFILE': '"' + shipped + '"'})

build_parsers = files('dockerfile.c', 'dockerignore.c', 'lines.c', 'paths.c', 'wording.c')
cli_parts += build_parsers
cli_sources += build_parsers + files(
  'build.c', 'settings.c', 'stages.c', 'step_box.c', 'step_key.c', 'steps.c')
