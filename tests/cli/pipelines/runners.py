"""Run a generated job's shell as its host would, in a fresh clone. pip is a stub that records its call."""

import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import yaml

from tests.cli.pipelines.forge import TOKEN
from tests.cli.pipelines.shell import HAND_OVER, bash
from tests.support.world import COMMAND, KEY, Result

# actionlint 1.7.12 is older than this key.
UNKNOWN_TO_ACTIONLINT = ("-ignore", 'unexpected key "queue" for "concurrency" section')


class Runner:
    def __init__(self, repository, forge, scratch):
        self.repository, self.forge, self.scratch = repository, forge, scratch
        self.source = ""
        self.inputs = {}  # of a manual run
        self.stored = {}  # by environment, the secrets that the host keeps for it
        self.programs = scratch / "bin"
        self.programs.mkdir()
        self._program("toolsync", HAND_OVER)
        self._program("python3", f'exec {shlex.quote(sys.executable)} "$@"')
        self._program("apt-get", "true")  # a test installs nothing, even on a machine without node
        self._program("pip", f'echo "$* key=$SMALLEST_API_KEY" > {shlex.quote(str(scratch / "pip-call"))}')

    @property
    def pip_call(self):
        return (self.scratch / "pip-call").read_text().strip()

    def run(self, job, commit="HEAD"):
        commit = self.repository.git("rev-parse", commit)
        temporary = Path(tempfile.mkdtemp(dir=self.scratch))
        self.repository.git("clone", ".", temporary / "clone")
        self.repository.git("-C", temporary / "clone", "checkout", "--detach", commit)
        return self._job(job, commit, temporary)

    def start_processes(self):
        """Give each call of toolsync a process of its own, as the host does."""
        self._program("toolsync", f'exec {shlex.join(COMMAND)} "$@"')

    def record_calls(self):
        """Replace toolsync with a program that prints its arguments and its keys, each ended by a NUL."""
        self._program("toolsync", r"""printf '%s\0' "$@" "keys=$SMALLEST_A,$SMALLEST_B" """)

    def _program(self, name, line):
        # Not sh, which may drop a variable with '-' in its name.
        (self.programs / name).write_text(f"#!/usr/bin/env bash\n{line}\n")
        (self.programs / name).chmod(0o755)

    def _document(self, folder):
        (file,) = (self.repository.root / folder).iterdir()
        return yaml.safe_load(file.read_text())

    def _bash(self, script, temporary, variables):
        env = {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).parents[3]),
            "TMPDIR": str(temporary),
            **{name: os.environ[name] for name in ("SMALLEST_BASE_URL", "GIT_CONFIG_GLOBAL")},
            **variables,
        }
        return bash(script, temporary / "clone", env, temporary)


class GitHub(Runner):
    def deploy(self, commit, meanwhile=lambda: None):
        """Run the workflow for a push of this commit. Each job gets the commit that its checkout step names."""
        validate, apply = (self._document(".github/workflows")["jobs"][name] for name in ("validate", "apply"))
        checkout = validate["steps"][0]
        branch = re.fullmatch(
            r"\$\{\{ github.event_name != 'pull_request' && '(.*)' \|\| '' }}", checkout["with"]["ref"]
        )
        tested = self.repository.git("rev-parse", branch[1] if branch else commit)
        result = self.run("validate", tested)
        if result.status:
            return result
        meanwhile()
        known = {f"${{{{ steps.{checkout['id']}.outputs.commit }}}}": tested}
        outputs = {
            f"${{{{ needs.validate.outputs.{name} }}}}": known[each] for name, each in validate["outputs"].items()
        }
        return self.run("apply", outputs[apply["steps"][0]["with"]["ref"]])

    def _job(self, job, commit, temporary):
        workflow = self._document(".github/workflows")
        context = {
            "vars.TOOLSYNC_SOURCE": self.source,
            "secrets.SMALLEST_API_KEY": KEY,
            "github.token": TOKEN,
            "github.event.pull_request.number": "7",
            "github.event.pull_request.head.sha": commit,
        }
        context |= {f"inputs.{name}": value for name, value in self.inputs.items()}
        found = workflow["jobs"][job]
        context |= {f"secrets.{name}": value for name, value in self.stored.get(found.get("environment"), {}).items()}

        def evaluate(expression):
            return next(filter(None, map(context.get, expression[1].split(" || "))), "")

        given = {
            "RUNNER_TEMP": str(temporary),
            "GITHUB_API_URL": self.forge.url,
            "GITHUB_SERVER_URL": self.forge.url,
            "GITHUB_REPOSITORY": "acme/tools",
            "GITHUB_RUN_ID": "1",
        }
        result = Result(0, "", "")
        for step in workflow["jobs"][job]["steps"]:
            if "run" in step and (not result.status or step.get("if") == "${{ !cancelled() }}"):
                declared = {**workflow["env"], **found.get("env", {}), **step.get("env", {})}
                variables = {name: re.sub(r"\$\{\{ (.+?) }}", evaluate, value) for name, value in declared.items()}
                done = self._bash(step["run"], temporary, given | variables)
                result = Result(result.status or done.status, result.out + done.out, result.err + done.err)
        return result


class GitLab(Runner):
    def _job(self, job, commit, temporary):
        kind, _, environment = job.partition("-")
        (found,) = [
            each
            for name, each in self._document(".gitlab").items()
            if name.startswith(f"toolsync {kind} ") and name.endswith(f" to {environment}" if environment else "")
        ]
        variables = {
            **found["variables"],
            "CI_API_V4_URL": self.forge.url,
            "CI_JOB_URL": self.forge.url,
            "CI_MERGE_REQUEST_PROJECT_ID": "3",
            "CI_MERGE_REQUEST_IID": "7",
            "CI_COMMIT_SHA": commit,
        }
        if self.source:
            variables["TOOLSYNC_SOURCE"] = self.source
        if "environment" in found:
            variables |= {"SMALLEST_API_KEY": KEY, "TOOLSYNC_GITLAB_TOKEN": TOKEN}
            variables |= self.stored.get(found["environment"]["name"].removesuffix("/plan"), {})
        variables |= {f"TOOLSYNC_{name.upper().replace('-', '_')}": value for name, value in self.inputs.items()}
        return self._bash("\n".join(found["before_script"] + found["script"]), temporary, variables)
