furnish_sources = files('anchors.c', 'anchors_java.c', 'anchors_nss.c', 'authority.c',
  'furnishing.c', 'setup.c', 'setup_apt.c', 'tools.c', 'trust.c')
