version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gosec
    - intrange
    - loggercheck
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocritic:
      disabled-checks: [mapKey] # Tests of what people type have stray spaces on purpose.
    gosec:
      excludes:
        - G204 # Running kubeadm and systemctl with computed arguments is the job.
        - G304 # So is opening computed paths.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # The lab builds root file systems and throwaway keys.
      - path: (^test/|_test\.go$)
        linters: [gosec]
      - path: _test\.go$
        linters: [revive]
        text: dot-imports

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/cluster-api-inplace/cluster-api-inplace]
