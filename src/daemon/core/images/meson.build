daemon_sources += files(
  'collect.c', 'images.c', 'record.c', 'work.c', '../../store/images.c',
  '../../api/native/image_jobs.c', '../../api/native/image_transfer.c', '../../api/native/images.c')
