# The agents that `hutch agent` knows. docs/agents.md describes the keys.
version: 1
agents:
  claude:
    program: claude
    install: npm install -g @anthropic-ai/claude-code
    memory: 4G
    url: https://api.anthropic.com
    url_variable: ANTHROPIC_BASE_URL
    allow: ["@anthropic"]
    log_in: Run `claude` outside hutch and log in
    logins:
      - secret: ANTHROPIC_AUTH_TOKEN
      - secret: ANTHROPIC_API_KEY
      - secret: CLAUDE_CODE_OAUTH_TOKEN
        # The token can also make API keys, which the box would then have.
        url: https://api.anthropic.com
        allow:
          - {host: api.anthropic.com, port: 443, methods: [POST], paths: [/v1/messages, /v1/messages/count_tokens]}
          - {host: api.anthropic.com, port: 443, methods: [GET, HEAD], paths: [/v1/models, "/v1/models/*", /api/hello, "/api/claude_code/*", /api/oauth/usage]}
        file:
          path: .claude/.credentials.json
          directory_variable: CLAUDE_CONFIG_DIR
          value: claudeAiOauth.accessToken
          expires: claudeAiOauth.expiresAt
          env:
            CLAUDE_CODE_SUBSCRIPTION_TYPE: claudeAiOauth.subscriptionType
            CLAUDE_CODE_RATE_LIMIT_TIER: claudeAiOauth.rateLimitTier
      - secret: ANTHROPIC_API_KEY
        file: {path: .claude.json, directory_variable: CLAUDE_CONFIG_DIR, value: primaryApiKey}
    env:
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
      DISABLE_AUTOUPDATER: "1"
      DISABLE_INSTALLATION_CHECKS: "1"
      IS_SANDBOX: "1" # or else it keeps its approvals on where the image's user is root
    pass: [ANTHROPIC_MODEL, ANTHROPIC_DEFAULT_OPUS_MODEL, ANTHROPIC_DEFAULT_SONNET_MODEL, ANTHROPIC_DEFAULT_HAIKU_MODEL]
    args: [--dangerously-skip-permissions]
    files:
      # It knows a key that was approved by its last 20 characters, here the placeholder's.
      .claude.json: |
        {"hasCompletedOnboarding": true,
         "customApiKeyResponses": {"approved": ["_API_KEY-placeholder"], "rejected": []},
         "projects": {"/workspace": {"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true}}}
      .claude/settings.json: |
        {"skipDangerousModePermissionPrompt": true}
    history: [.claude/projects, .claude/history.jsonl, .claude/plans, .claude/tasks]

  codex:
    program: codex
    package: codex-package.json
    install: npm install -g @openai/codex
    memory: 4G
    url: https://api.openai.com/v1
    url_variable: OPENAI_BASE_URL
    allow: ["@openai"]
    log_in: Run `codex` outside hutch and log in
    logins:
      - secret: CODEX_API_KEY
      - secret: CHATGPT_ACCESS_TOKEN
        # The token also opens the rest of the ChatGPT account.
        url: https://chatgpt.com/backend-api/codex
        allow:
          - {host: chatgpt.com, port: 443, methods: [POST], paths: [/backend-api/codex/responses, /backend-api/codex/responses/compact]}
          - {host: chatgpt.com, port: 443, methods: [GET], paths: [/backend-api/codex/models]}
        file:
          path: .codex/auth.json
          directory_variable: CODEX_HOME
          value: tokens.access_token
          env: {CHATGPT_ACCOUNT_ID: tokens.account_id}
      - secret: OPENAI_API_KEY
        file: {path: .codex/auth.json, directory_variable: CODEX_HOME, value: OPENAI_API_KEY}
    pass: [OPENAI_ORGANIZATION, OPENAI_PROJECT]
    files:
      # A provider of our own takes any token from a variable, and never tries to refresh it.
      .codex/config.toml: |
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        model_provider = "hutch"

        [model_providers.hutch]
        name = "OpenAI"
        base_url = "${url}"
        env_key = "${secret}"

        [model_providers.hutch.env_http_headers]
        ChatGPT-Account-ID = "CHATGPT_ACCOUNT_ID"
        OpenAI-Organization = "OPENAI_ORGANIZATION"
        OpenAI-Project = "OPENAI_PROJECT"

        [projects."/workspace"]
        trust_level = "trusted"

        [analytics]
        enabled = false

        [tui]
        show_tooltips = false

        [features]
        apps = false
        daemon_auto_start = false
        plugins = false
    history: [.codex/sessions, .codex/archived_sessions, .codex/history.jsonl, .codex/session_index.jsonl]
