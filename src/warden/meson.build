warden_sources = files('line.c', 'main.c', 'requests.c', 'sandbox.c', 'tail.c')
