# run.sh puts the port of the mocks in place of 9999.
version: 1

profiles:
  maintainer:
    limits: {ttl: 10m}
    network:
      allow:
        - {host: packages.example, port: 80, methods: [GET], to: "127.0.0.1:9999"}
        - {host: model.example, port: 80, to: "127.0.0.1:9999"}
    servers:
      forge: {url: "http://127.0.0.1:9999/mcp", secrets: [FORGE_TOKEN]}
    tools:
      forge.read_issue: {args: {repo: {in: [acme/web]}}}
      forge.comment: {args: {repo: {in: [acme/web]}}}
      forge.push: {args: {repo: {in: [acme/web]}, branch: {matches: "agent/**"}}}
      forge.merge: {action: ask, args: {repo: {in: [acme/web]}}}
    budget: {usd: 0.5, tool_calls: 100}
    memory: {scope: workflow, ttl: 1d}

principals:
  developer: {ceiling: {tools: {forge.*: allow}}}
  visitor: {ceiling: {tools: {forge.read_issue: allow}}}

prices:
  models:
    mock: {input: 1, output: 10}
  hosts:
    "model.example:80": {models_at: /v1}

cost: {box_hour: 0.05}
