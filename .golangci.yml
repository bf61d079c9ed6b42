version: "2"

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
