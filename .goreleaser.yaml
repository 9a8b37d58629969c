version: 2
project_name: safe4

builds:
  # With cgo, signatures are checked by libsecp256k1, which is several times as fast.
  - id: linux
    main: ./cmd/safe4
    goos: [linux]
    goarch: [amd64, arm64]
    env:
      - CGO_ENABLED=1
      - CC={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-gcc
    flags: &flags [-trimpath]
    ldflags: &ldflags
      - -s -w -X github.com/caddyserver/caddy/v2.CustomVersion=safe4-{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"
  # cgo for macOS would need Apple's SDK.
  - id: macos
    main: ./cmd/safe4
    goos: [darwin]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: *flags
    ldflags: *ldflags
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - LICENSE
      - NOTICE*
      - README*
      - Caddyfile.example
      - docs
      - deploy/systemd

checksum:
  name_template: checksums.txt

release:
  draft: true
