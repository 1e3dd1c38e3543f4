# Written by `toolsync init --ci github`, and yours to edit.
name: "toolsync __NAME__"

on:
  pull_request:
    branches: ["__BRANCH__"]
  push:
    branches: ["__BRANCH__"]
  schedule:
    - cron: "17 * * * *" # off the hour, when GitHub delays schedules most
  workflow_dispatch:
    inputs:
      allow-deletes:
        description: "Lift maxDeletes, if this is the plan's exact number of deletes"
        type: string
      overwrite:
        description: "Names whose held console edit is discarded, separated by commas"
        type: string
      only:
        description: "Apply only these names or patterns, separated by commas"
        type: string

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  TOOLSYNC_SOURCE: "__SOURCE__"
  PROJECT: "__FOLDER__"
  ENVIRONMENT: "__ENVIRONMENT__"
  BRANCH: "__BRANCH__"

__QUEUE__

jobs:
  # Keyless, so it runs for forks too. It is the only job that runs a code tool.
  validate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    __PUBLIC__
    outputs:
      commit: ${{ steps.checkout.outputs.commit }}
    steps:
      - uses: actions/checkout@v7
        id: checkout
        with:
          __REF__
          submodules: recursive
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Install toolsync
        run: |
          __INSTALL__
      - name: Validate
        run: |
          __VALIDATE__
      - name: Test # JavaScript tools need node, which GitHub's runners have
        run: |
          __TEST__

  # It does not wait for validate: an invalid commit must still replace the comment of the one before.
  plan:
    # Forks and Dependabot are given no secrets.
    if: >-
      github.event_name == 'pull_request' &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    __SCOPE__
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: "toolsync-__NAME__-plan-${{ github.event.pull_request.number }}"
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # history tells a commit from a console edit
          submodules: recursive
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Install toolsync
        run: |
          __INSTALL__
      - name: Plan
        timeout-minutes: 20 # short of the job's, so that the comment still follows
        env:
          __KEY__: ${{ secrets.__KEY__ }}
          __VALUES__
        run: |
          __TOOLSYNC__ plan -C "$PROJECT" --env "$ENVIRONMENT" --format markdown > "$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          python3 -I - <<'PYTHON'
          import itertools, json, os, pathlib, urllib.request

          env = os.environ
          marker = "<!-- toolsync plan: __NAME__ -->"
          issues = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/issues"
          comments = f"{issues}/{env['PULL_REQUEST']}/comments"
          log = f"{env['GITHUB_SERVER_URL']}/{env['GITHUB_REPOSITORY']}/actions/runs/{env['GITHUB_RUN_ID']}"

          def call(method, url, body=None):
              headers = {"Authorization": f"Bearer {env['GITHUB_TOKEN']}", "Content-Type": "application/json"}
              data = json.dumps({"body": body}).encode() if body else None
              with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=60) as answer:
                  return json.load(answer)

          def earlier_comment():
              for page in itertools.count(1):
                  listed = call("GET", f"{comments}?per_page=100&page={page}")
                  if not listed:
                      return None
                  for each in listed:
                      ours = (each["user"] or {}).get("login") == "github-actions[bot]"
                      if ours and each["body"].splitlines()[:1] == [marker]:
                          return each["id"]

          file = pathlib.Path(env["RUNNER_TEMP"], "plan.md")
          plan = file.read_text(encoding="utf-8").strip() if file.exists() else ""
          plan = plan or "### The plan failed\n\nThis commit has no plan. The log says why."
          body = f"{marker}\n\n{plan}\n\n<sub>For {env['COMMIT']} · [log]({log})</sub>"
          if earlier := earlier_comment():
              call("PATCH", f"{issues}/comments/{earlier}", body)
          else:
              call("POST", comments, body)
          PYTHON

  __JOBS__
