daemon_sources += files('content.c', 'cost.c', 'export.c', 'ledger.c', 'metrics.c', 'otlp.c',
  'post.c', 'protobuf.c', 'series.c', 'telemetry.c', 'trace.c')
daemon_sources += files('../../api/native/reports.c', '../../store/exports.c',
  '../../store/ledger.c')
