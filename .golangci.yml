version: "2"

run:
  build-tags: [bench]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard:
      # Imports run one way. Each folder lists the others of this module that it may import; cmd/ and the tests may import any.
      rules:
        # Only the node links DuckDB.
        duckdb:
          files: ["$all", "!${config-path}/accelerator/**", "!${config-path}/scripts/**", "!$test"]
          deny: [{pkg: github.com/duckdb, desc: only accelerator/ talks to DuckDB}]
        # The test kit is for tests.
        testkit:
          files: ["$all", "!${config-path}/internal/testkit/**", "!${config-path}/scripts/**", "!$test"]
          deny: [{pkg: accelproxy/internal/testkit, desc: only tests use the test kit}]
        # These import nothing above them.
        leaves:
          files: ["${config-path}/internal/**", "${config-path}/priority/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # The wire protocol knows none of its routers.
        frontend:
          files: ["${config-path}/frontend/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/frontend]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # Binding needs no client and no engine.
        eligibility:
          files: ["${config-path}/eligibility/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/eligibility]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # The node and the proxy know each other only through internal/replica.
        incremental:
          files: ["${config-path}/incremental/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/incremental]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # Likewise.
        accelerator:
          files: ["${config-path}/accelerator/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/accelerator, accelproxy/incremental, accelproxy/priority]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # The proxy uses these, so they stay free of DuckDB.
        node-clients:
          files: ["${config-path}/accelerator/link/**", "${config-path}/accelerator/pool/**", "${config-path}/accelerator/supervisor/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/accelerator/link, accelproxy/priority]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # The pipeline is a router.
        offload:
          files: ["${config-path}/offload/*.go", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/offload/, accelproxy/eligibility, accelproxy/frontend$, accelproxy/control/history, accelproxy/priority]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # Its printers and rewrites see only trees.
        dialects:
          files: ["${config-path}/offload/*/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/offload/, accelproxy/eligibility]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # A router.
        control:
          files: ["${config-path}/control/*.go", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/control/, accelproxy/eligibility$, accelproxy/frontend$, accelproxy/priority]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # What the routers and the console share.
        records:
          files: ["${config-path}/control/*/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/control/history, accelproxy/priority]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # A router, over the pipeline.
        validate:
          files: ["${config-path}/validate/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/validate, accelproxy/control, accelproxy/eligibility, accelproxy/frontend$, accelproxy/offload]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # It runs the pipeline without a client, and asks replication which tables it could copy.
        advise:
          files: ["${config-path}/advise/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/advise, accelproxy/control/history, accelproxy/eligibility, accelproxy/incremental/source, accelproxy/offload]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
        # It only reads.
        console:
          files: ["${config-path}/console/**", "!$test"]
          list-mode: lax
          allow: [accelproxy/internal/, accelproxy/console, accelproxy/control/history, accelproxy/control/monitor, accelproxy/priority, accelproxy/validate]
          deny: [{pkg: accelproxy/, desc: imports run one way; see .golangci.yml}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
