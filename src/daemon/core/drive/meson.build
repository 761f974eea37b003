daemon_sources += files('caller.c', 'contents.c', 'reading.c', 'writing.c',
  '../../api/native/drive.c', '../../store/drive.c')
