# Written by `toolsync init --ci gitlab`, and yours to edit. It reads these CI/CD variables:
__SETTINGS__
#
# These jobs create a merge request pipeline, which GitLab then takes as the merge check. To keep your other jobs in
# that check, .gitlab-ci.yml needs the `workflow: rules` that `toolsync init --ci gitlab` prints.

# The inputs of a manual run.
variables:
  TOOLSYNC_ALLOW_DELETES:
    description: "Lift maxDeletes, if this is the plan's exact number of deletes"
    value: ""
    expand: false
  TOOLSYNC_OVERWRITE:
    description: "Names whose held console edit is discarded, separated by commas"
    value: ""
    expand: false
  TOOLSYNC_ONLY:
    description: "Apply only these names or patterns, separated by commas"
    value: ""
    expand: false

".toolsync __NAME__": &toolsync
  image: python:3.13 # not -slim, which lacks git
  variables:
    GIT_DEPTH: "0" # history tells a commit from a console edit
    GIT_SUBMODULE_STRATEGY: recursive
    GIT_SUBMODULE_FORCE_HTTPS: "true" # the job's token is no SSH key
    GIT_LFS_SKIP_SMUDGE: "0" # the runner fetches LFS files
    TOOLSYNC_SOURCE: "__SOURCE__"
    TOOLSYNC_PROJECT: "__FOLDER__"
    TOOLSYNC_ENVIRONMENT: "__ENVIRONMENT__"
  before_script:
    - |
      # GitLab gives variables to a whole job. The subshell keeps the keys from the installer.
      install_toolsync() (
        unset __KEYS__ KORE_API_TOKEN TOOLSYNC_GITLAB_TOKEN "${!TOOLSYNC_SECRET_@}" "${!TOOLSYNC_VAR_@}"
        __INSTALL__
      )

# Keyless, so it runs for forks too. It is the only job that runs a code tool.
"toolsync validate __NAME__":
  <<: *toolsync
  stage: test
  rules:
    - if: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "__BRANCH__"
    - if: $CI_COMMIT_BRANCH == "__BRANCH__"
  script:
    - unset __KEYS__ KORE_API_TOKEN TOOLSYNC_GITLAB_TOKEN "${!TOOLSYNC_SECRET_@}"
    - install_toolsync
    # JavaScript tools need node, which the python image lacks.
    - command -v node > /dev/null || (apt-get update -qq && apt-get install -qq --yes --no-install-recommends nodejs)
    - |
      __VALIDATE__
    - |
      __TEST__

# It does not wait for validate: an invalid commit must still replace the comment of the one before.
"toolsync plan __NAME__":
  <<: *toolsync
  stage: test
  needs: []
  rules:
    - if: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "__BRANCH__" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  environment:
    name: "__ENVIRONMENT__/plan"
    action: verify
  interruptible: true
  resource_group: "toolsync-__NAME__-plan-$CI_MERGE_REQUEST_IID"
  script:
    - unset "${!TOOLSYNC_SECRET_@}"
    __OTHERS__
    - |
      plan="$(mktemp)"
      status=0
      install_toolsync &&
        (timeout 20m __TOOLSYNC__ plan -C "$TOOLSYNC_PROJECT" --env "$TOOLSYNC_ENVIRONMENT" --format markdown) > "$plan" ||
        status=$?
    - |
      python3 -I - "$plan" <<'PYTHON'
      import itertools, json, os, pathlib, sys, urllib.request

      env = os.environ
      marker = "<!-- toolsync plan: __NAME__ -->"
      api = env["CI_API_V4_URL"]
      notes = f"{api}/projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}/merge_requests/{env['CI_MERGE_REQUEST_IID']}/notes"
      token = env.get("TOOLSYNC_GITLAB_TOKEN") or sys.exit("Set the CI variable TOOLSYNC_GITLAB_TOKEN to post the plan.")

      def call(method, url, body=None):
          headers = {"PRIVATE-TOKEN": token.strip(), "Content-Type": "application/json"}
          data = json.dumps({"body": body}).encode() if body else None
          with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=60) as answer:
              return json.load(answer)

      def earlier_comment():
          author = call("GET", f"{api}/user")["id"]
          for page in itertools.count(1):
              listed = call("GET", f"{notes}?sort=asc&per_page=100&page={page}")
              if not listed:
                  return None
              for each in listed:
                  if each["author"]["id"] == author and each["body"].splitlines()[:1] == [marker]:
                      return each["id"]

      plan = pathlib.Path(sys.argv[1]).read_text(encoding="utf-8").strip()
      plan = plan or "### The plan failed\n\nThis commit has no plan. The log says why."
      body = f"{marker}\n\n{plan}\n\n<sub>For {env['CI_COMMIT_SHA']} · [log]({env['CI_JOB_URL']})</sub>"
      if earlier := earlier_comment():
          call("PUT", f"{notes}/{earlier}", body)
      else:
          call("POST", notes, body)
      PYTHON
    - exit "$status"

# For a push, a pipeline schedule or a manual run of the branch. A resource group keeps every waiting job, and runs them
# in any order: the tip's job deploys what its own pipeline tested, and --if-tip stops the older ones.
__JOBS__
