name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        working-directory: deploy/compose
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Start the Compose example
        run: |
          for name in POSTGRES_PASSWORD RESEARCHER_TOKEN SAFE4_OPERATOR_TOKEN; do
            echo "$name=$(openssl rand -hex 24)"
          done > .env
          docker compose up --build --wait
      - run: docker compose exec -T safe4 safe4 audit verify
      - run: docker compose exec -T safe4 safe4 demo
