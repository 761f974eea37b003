wire_lib = static_library('wire', dependencies: base_dep, sources: files(
  'address.c', 'apt_fit.c', 'cell.c', 'client_hello.c', 'dns.c', 'endpoint.c', 'frame.c', 'host.c', 'http_body.c',
  'http_head.c', 'http_write.c', 'image_name.c', 'lanes.c', 'launcher.c', 'msg.c', 'multipart.c',
  'model_usage.c', 'no_proxy.c', 'opening.c',
  'moment.c', 'own_files.c', 'record.c', 'saved_note.c', 'tar_extended.c', 'tar_read.c', 'tar_write.c',
  'traceparent.c', 'url.c', 'websocket.c'))
wire_dep = declare_dependency(link_with: wire_lib, dependencies: base_dep)
