import json
import re
import shlex
from pathlib import Path

import yaml
from typer.main import get_command

from controller.cli.main import build_app
from controller.daemon.web import build_app as build_web_app

REPOSITORY = Path(__file__).parents[3]
DEPLOY = REPOSITORY / "deploy"


def parsed(arguments):
    name, *rest = arguments
    assert name == "run"
    return get_command(build_app([name])).commands[name].make_context(name, rest).params


def only_container(pod, claim):
    (container,) = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    (state,) = [each["value"] for each in container["env"] if each["name"] == "TOOLSYNC_STATE_DIR"]
    (volume,) = [each["name"] for each in container["volumeMounts"] if each["mountPath"] == state]
    assert {"name": volume, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}} in pod["volumes"]
    return container


def test_the_image_runs_the_daemon_unprivileged_from_files_that_exist():
    text = (DEPLOY / "Dockerfile").read_text()
    last = dict(re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE))
    assert json.loads(last["ENTRYPOINT"]) == ["tini", "--", "toolsync"]
    assert parsed(json.loads(last["CMD"]))["listen"] == f"0.0.0.0:{last['EXPOSE']}"
    assert last["USER"] == "10001:10001"
    copied = {name for line in re.findall(r"^COPY (?!--)(.*)", text, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE))
    assert all((REPOSITORY / name).exists() for name in copied)


def test_the_deployment_is_one_writer_probed_on_real_routes():
    deployment, service, claim = yaml.safe_load_all((DEPLOY / "kubernetes/deployment.yml").read_text())
    spec = deployment["spec"]
    assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert service["spec"]["selector"] == spec["template"]["metadata"]["labels"] == spec["selector"]["matchLabels"]
    container = only_container(spec["template"]["spec"], claim)
    assert parsed(container["args"])["listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    routes = {each.path for each in build_web_app(None, None, webhook_secret="", hurry=None).routes}
    assert {container[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")} <= routes


def test_the_cron_job_runs_one_pass_at_a_time():
    job, claim = yaml.safe_load_all((DEPLOY / "kubernetes/cronjob.yml").read_text())
    spec = job["spec"]
    options = parsed(only_container(spec["jobTemplate"]["spec"]["template"]["spec"], claim)["args"])
    assert options["once"] and options["git"] and spec["concurrencyPolicy"] == "Forbid"


def test_the_unit_follows_git_and_listens_on_loopback():
    (line,) = re.findall(r"^ExecStart=(.*)", (DEPLOY / "systemd/toolsync.service").read_text(), re.MULTILINE)
    options = parsed(shlex.split(line)[1:])
    assert options["git"] and options["listen"].startswith("127.0.0.1:")
