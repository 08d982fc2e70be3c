"""What is installed, and the files in conf/deploy as far as they can be checked without a cluster or an AWS account."""
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from fnmatch import fnmatch

import pytest

from demo import servers
from support.client import wait_for
from support.processes import run_tepid
from support.tables import DAY, definition, item, stored_key

CONF = servers.ROOT / "conf/deploy"


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A directory with `make install` in staged/ and the package in packaged/, from a copy that is gone."""
    directory = tmp_path_factory.mktemp("installed")
    copy, packaged = directory / "copy", directory / "packaged"
    # Other processes may be writing these, and a file that vanishes fails the copy.
    changing = {"__pycache__", "fuzz", "tidy", "sanitize"} - {servers.TEPID.parent.name}
    shutil.copytree(servers.ROOT, copy, ignore=shutil.ignore_patterns(
        ".*", "node_modules", "*_test", "*_test.o", "*.deb", *changing))
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL")}
    run("make", "-C", copy, "install", "PREFIX=/opt/tepid", f"DESTDIR={directory}/staged here", env=env)
    run("make", "-C", copy, "deb", env=env)
    (packaged / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={packaged}", f"--log={directory}/dpkg.log", "--force-depends,not-root,bad-path", "--install",
        *copy.glob("build/**/tepid_*.deb"))
    shutil.rmtree(copy)
    return directory


@pytest.mark.parametrize("prefix", ["staged here/opt/tepid", "packaged/usr"])
def test_an_installed_tepid_shards(installed, prefix, tepid, endpoint, table, monkeypatch):
    binary = installed / prefix / "bin/tepid"
    monkeypatch.setattr(servers, "TEPID", binary)
    assert re.fullmatch(r"tepid \d+\.\d+\.\d+\n", run(binary, "--version"))
    run(binary, "check", "--offline", "-c", installed / prefix / "share/doc/tepid/conf/deploy/tepid.yaml")
    proxy = tepid({table: {"shards": 4}})
    proxy.create(definition(table))
    proxy.put(table, item(DAY, "a"))
    assert proxy.get(table, item(DAY, "a")) == item(DAY, "a")
    assert endpoint.direct.scan(table) == [item(stored_key(DAY, "a", 4), "a")]


def test_a_man_page_a_service_and_a_valid_file_are_installed(installed):
    prefix, packaged = installed / "staged here/opt/tepid", installed / "packaged"
    page = (prefix / "share/man/man1/tepid.1").read_text()
    assert ".SS tepid reshard" in page and r"\-\-dry\-run" in page and "@" not in page.partition(".SS")[0]
    assert "ExecStart=/opt/tepid/bin/tepid serve" in (prefix / "lib/systemd/system/tepid.service").read_text()
    assert re.search(r"^Depends: .*libevent.*ca-certificates", (packaged / "var/lib/dpkg/status").read_text(), re.M)
    run_tepid("check", "--offline", "-c", packaged / "etc/tepid/tepid.yaml")


def test_the_unit_reloads_with_only_tepid_and_a_shell(tepid, table):
    proxy = tepid({table: {}})
    programs = {"/usr/bin/tepid": servers.TEPID, "/bin/sh": "/bin/sh"}
    for line in re.findall(r"^ExecReload=(.*)", (CONF / "tepid.service").read_text(), re.M):
        line = line.replace("${MAINPID}", str(proxy.process.pid))
        program, *words = shlex.split(line.replace("/etc/tepid/tepid.yaml", shlex.quote(str(proxy.config_path))))
        assert program in programs, "a minimal system may not have it"
        run(programs[program], *words, env={**os.environ, "PATH": "/nonexistent"})
    wait_for(lambda: "SIGHUP: reloaded" in proxy.log())


def test_the_manifests_configuration_is_valid(tmp_path):
    text = (CONF / "kubernetes.yaml").read_text().partition("tepid.yaml: |\n")[2].partition("---")[0]
    (tmp_path / "tepid.yaml").write_text(textwrap.dedent(text))
    assert "shards" in text
    assert 'admin: "[::]:7801"' in text, "probes come to the pod's address, which may be of either family"
    run_tepid("check", "--offline", "-c", tmp_path / "tepid.yaml")


def test_the_manifest_starts_the_app_once_tepid_is_ready():
    probe = (CONF / "kubernetes.yaml").read_text().partition("startupProbe:")[2].partition("livenessProbe:")[0]
    assert "path: /readyz" in probe


def rights_used(call):
    """As IAM sees a call: each part of a transaction needs the right of its single form."""
    request = call.json
    if call.operation == "TransactWriteItems":
        return {(kind + "Item", part["TableName"]) for each in request["TransactItems"] for kind, part in each.items()}
    tables = request.get("RequestItems", [request.get("TableName", "")])
    return {(call.operation, name + (f"/index/{request['IndexName']}" if "IndexName" in request else ""))
            for name in tables}


def statements(policy):
    """Without the app's own, which its user may cut."""
    return [each for each in json.loads((CONF / policy).read_text())["Statement"] if each["Sid"] != "TheAppsOwnCalls"]


def allows(policy, action, resource):
    return any(f"dynamodb:{action}" in statement["Action"]
               and any(fnmatch(resource, arn.rpartition(":table/")[2]) for arn in statement["Resource"])
               for statement in statements(policy))


def assert_allowed(policy, endpoint):
    """Every app's table stands for `orders`."""
    used = {(action, name if name == "tepid_layouts" else re.sub("^[^/]+", "orders", name))
            for call in endpoint.calls(layouts=True) for action, name in rights_used(call)}
    assert used and not [right for right in used if not allows(policy, *right)]
    endpoint.reset_counts()


def test_the_apps_statement_stands_without_the_rights_for_sharding():
    apps = json.loads((CONF / "iam-serve.json").read_text())["Statement"][0]
    for action in "GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan":
        assert f"dynamodb:{action}" in apps["Action"]


def test_every_call_in_the_source_has_its_right():
    operations = set(servers.sdk_client(f"http://{servers.LOOPBACK}:1").meta.service_model.operation_names)
    calling = re.compile(r"(?:\b(?:job_call|\w+_blocking|start)\(|= STR\(API_PREFIX)[^;]*")
    called = {name for folder in ("shard", "proxy") for path in (servers.ROOT / folder).rglob("*.c")
              for call in calling.findall(path.read_text())
              for name in re.findall(r'"(\w+)"', call)} & operations
    granted = {action.removeprefix("dynamodb:") for policy in ("iam-serve.json", "iam-commands.json")
               for statement in statements(policy) for action in statement["Action"]}
    assert {"Query", "BatchWriteItem", "DescribeTimeToLive"} <= called
    assert called - granted == {"TransactWriteItems"}  # a transaction needs only the rights of its parts


def test_the_policy_covers_a_survey_that_looks_keys_up(tepid, endpoint, table):
    endpoint.direct.create(definition(table))
    endpoint.reset_counts()
    endpoint.fault("Scan", table, times=None, status=200,
                   reply=json.dumps({"Items": [], "LastEvaluatedKey": item("other", "a")}))
    tepid({table: {"keys": {DAY: 4}}}).get(table, item(DAY, "a"))
    assert endpoint.calls("Query")
    assert_allowed("iam-serve.json", endpoint)


def test_the_iam_policies_cover_the_calls_that_are_made(tepid, moving, table, tmp_path):
    moving.direct.create(definition(table))
    moving.reset_counts()
    proxy = tepid({table: {"shards": 2}}, endpoint=moving)
    proxy.put(table, item(DAY, "a"))
    proxy.get(table, item(DAY, "a"))
    assert_allowed("iam-serve.json", moving)

    config = tepid.config({table: {"shards": 3}, "absent*": {}}, endpoint=moving, write_timeout="1s")
    (tmp_path / "rows.csv").write_text("pk,sk\n" + "".join(f"{DAY},{sk}\n" for sk in "bcdefgh"))
    run_tepid("import", "-c", proxy.config_path, "--table", table, tmp_path / "rows.csv")
    run_tepid("reshard", "-c", config, "--table", table)
    run_tepid("check", "-c", config)
    assert moving.moved()
    assert_allowed("iam-commands.json", moving)
