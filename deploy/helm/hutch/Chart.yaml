apiVersion: v2
name: hutch
description: Disposable Linux boxes for AI agents, one pod each
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
