version: "2"

run:
  build-tags: [bench]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        duckdb:
          files: ["$all", "!$test", "!**/accelerator/**", "!**/scripts/**"]
          deny:
            - pkg: github.com/duckdb
              desc: only accelerator/ talks to DuckDB
        node:
          files: ["**/accelerator/**", "**/incremental/**", "**/priority/**", "!$test"]
          deny:
            - {pkg: accelproxy/frontend, desc: the node knows the proxy only through internal/replica}
            - {pkg: accelproxy/eligibility, desc: the node knows the proxy only through internal/replica}
            - {pkg: accelproxy/offload, desc: the node knows the proxy only through internal/replica}
        proxy:
          files: ["**/frontend/**", "**/eligibility/**", "**/offload/**", "**/control/**", "**/validate/**", "!$test"]
          deny:
            - {pkg: accelproxy/accelerator, desc: the proxy knows the node only through internal/replica}
            - {pkg: accelproxy/incremental, desc: the proxy knows the node only through internal/replica}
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
