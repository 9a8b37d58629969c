version: "2"

run:
  # Several people or jobs may lint on one machine.
  allow-parallel-runners: true
  build-tags: [deploy]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and their helper packages run on their own files and servers, with made-up secrets.
      - path: (_test|test/[^/]+)\.go$
        linters: [gosec, unparam]

  settings:
    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The layers, lowest first. Each may import its own packages and those of the layers before it.
      # cmd, internal/cli and internal/demo are on top, and may import anything.
      rules:
        decision:
          list-mode: lax
          files:
            - ${config-path}/decision/**
            - "!$test"
          deny: &layers-above
            - pkg: github.com/safe4-proxy/safe4/
              desc: a layer imports only the layers below it (see .golangci.yml)
          allow:
            - github.com/safe4-proxy/safe4/decision
        wire:
          list-mode: lax
          files:
            - ${config-path}/x402/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
        helpers:
          list-mode: lax
          files:
            - ${config-path}/internal/netguard/**
            - ${config-path}/internal/config/**
            - ${config-path}/internal/redact/**
            - ${config-path}/internal/reply/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
        store:
          list-mode: lax
          files:
            - ${config-path}/internal/store/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
        records:
          list-mode: lax
          files:
            - ${config-path}/internal/ledger/**
            - ${config-path}/internal/audit/**
            - ${config-path}/internal/approval/**
            - ${config-path}/internal/match/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
            - github.com/safe4-proxy/safe4/internal/ledger
            - github.com/safe4-proxy/safe4/internal/audit
            - github.com/safe4-proxy/safe4/internal/approval
            - github.com/safe4-proxy/safe4/internal/match
        firewall:
          list-mode: lax
          files:
            - ${config-path}/internal/firewall/**
            - ${config-path}/internal/datadir/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
            - github.com/safe4-proxy/safe4/internal/ledger
            - github.com/safe4-proxy/safe4/internal/audit
            - github.com/safe4-proxy/safe4/internal/approval
            - github.com/safe4-proxy/safe4/internal/match
            - github.com/safe4-proxy/safe4/internal/firewall
            - github.com/safe4-proxy/safe4/internal/datadir
        exchanges:
          list-mode: lax
          files:
            - ${config-path}/internal/proxy/**
            - ${config-path}/internal/action/**
            - ${config-path}/internal/reconcile/**
            - ${config-path}/internal/selling/**
            - ${config-path}/internal/report/**
            - ${config-path}/internal/metrics/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
            - github.com/safe4-proxy/safe4/internal/ledger
            - github.com/safe4-proxy/safe4/internal/audit
            - github.com/safe4-proxy/safe4/internal/approval
            - github.com/safe4-proxy/safe4/internal/match
            - github.com/safe4-proxy/safe4/internal/firewall
            - github.com/safe4-proxy/safe4/internal/datadir
            - github.com/safe4-proxy/safe4/internal/proxy
            - github.com/safe4-proxy/safe4/internal/action
            - github.com/safe4-proxy/safe4/internal/reconcile
            - github.com/safe4-proxy/safe4/internal/selling
            - github.com/safe4-proxy/safe4/internal/report
            - github.com/safe4-proxy/safe4/internal/metrics
        front-doors:
          list-mode: lax
          files:
            - ${config-path}/mcp/**
            - ${config-path}/internal/api/**
            - ${config-path}/internal/console/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
            - github.com/safe4-proxy/safe4/internal/ledger
            - github.com/safe4-proxy/safe4/internal/audit
            - github.com/safe4-proxy/safe4/internal/approval
            - github.com/safe4-proxy/safe4/internal/match
            - github.com/safe4-proxy/safe4/internal/firewall
            - github.com/safe4-proxy/safe4/internal/datadir
            - github.com/safe4-proxy/safe4/internal/proxy
            - github.com/safe4-proxy/safe4/internal/action
            - github.com/safe4-proxy/safe4/internal/reconcile
            - github.com/safe4-proxy/safe4/internal/selling
            - github.com/safe4-proxy/safe4/internal/report
            - github.com/safe4-proxy/safe4/internal/metrics
            - github.com/safe4-proxy/safe4/mcp
            - github.com/safe4-proxy/safe4/internal/api
            - github.com/safe4-proxy/safe4/internal/console
        caddymodule:
          list-mode: lax
          files:
            - ${config-path}/caddymodule/**
            - "!$test"
          deny: *layers-above
          allow:
            - github.com/safe4-proxy/safe4/decision
            - github.com/safe4-proxy/safe4/x402
            - github.com/safe4-proxy/safe4/internal/netguard
            - github.com/safe4-proxy/safe4/internal/config
            - github.com/safe4-proxy/safe4/internal/redact
            - github.com/safe4-proxy/safe4/internal/reply
            - github.com/safe4-proxy/safe4/internal/store
            - github.com/safe4-proxy/safe4/internal/ledger
            - github.com/safe4-proxy/safe4/internal/audit
            - github.com/safe4-proxy/safe4/internal/approval
            - github.com/safe4-proxy/safe4/internal/match
            - github.com/safe4-proxy/safe4/internal/firewall
            - github.com/safe4-proxy/safe4/internal/datadir
            - github.com/safe4-proxy/safe4/internal/proxy
            - github.com/safe4-proxy/safe4/internal/action
            - github.com/safe4-proxy/safe4/internal/reconcile
            - github.com/safe4-proxy/safe4/internal/selling
            - github.com/safe4-proxy/safe4/internal/report
            - github.com/safe4-proxy/safe4/internal/metrics
            - github.com/safe4-proxy/safe4/mcp
            - github.com/safe4-proxy/safe4/internal/api
            - github.com/safe4-proxy/safe4/internal/console
            - github.com/safe4-proxy/safe4/caddymodule
        caddy:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${config-path}/**test/*.go" # test helpers, named like httptest
            - "!${config-path}/caddymodule/**"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/internal/demo/**"
            - "!${config-path}/internal/embedded/**"
          deny:
            - pkg: github.com/caddyserver/
              desc: only caddymodule and the commands know Caddy
