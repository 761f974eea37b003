"""psql in a box, and a real PostgreSQL server."""

import os
import shutil
import subprocess

import pytest

from harness.authority import Authority
from harness.settings import DEADLINE, SYSTEM_PATH, need, until
from harness.world import free_port, server_program

pytestmark = pytest.mark.once

PASSWORD = "correct-horse-battery-staple"
NOBODY = 65534
ACCESS = """
host all app      127.0.0.1/32 scram-sha-256
host replication app 127.0.0.1/32 scram-sha-256
host all other    127.0.0.1/32 scram-sha-256
host all hashed   127.0.0.1/32 md5
host all outright 127.0.0.1/32 password
"""
ROLES = f"""
create role app login replication password '{PASSWORD}'
create role other login password 'its-own'
create role outright login password '{PASSWORD}'
set password_encryption = md5
create role hashed login password '{PASSWORD}'
"""
AS_SERVER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def hand_to_server(*paths):
    for path in paths:
        path.chmod(0o700 if path.is_dir() else 0o600)
        if AS_SERVER:
            os.chown(path, NOBODY, NOBODY)


@pytest.fixture(scope="module")
def cluster(scratch):
    """The server's program, and its data."""
    need("psql")
    program = server_program("postgresql", "usr/lib/postgresql/*/bin/postgres", scratch)
    data = scratch / "cluster"
    data.mkdir()
    hand_to_server(data)
    options = {"env": {"PATH": SYSTEM_PATH}, "cwd": "/", "timeout": DEADLINE, **AS_SERVER}
    initdb = [program.with_name("initdb"), "--no-sync", "--auth=reject", "-U", "admin", data]
    subprocess.run(initdb, check=True, **options)
    single = [program, "--single", "-F", "-D", data, "postgres"]
    subprocess.run(single, input=ROLES, text=True, check=True, **options)
    (data / "pg_hba.conf").write_text(ACCESS)
    yield program, data
    shutil.rmtree(data)


def start_server(world, cluster, authority):
    """Returns its pin. With no authority it has no TLS."""
    program, data = cluster
    port = free_port()
    settings = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
    settings += ["fsync=off", "jit=off"]
    if authority:
        certificate, key = authority.issue("db.test")
        hand_to_server(key)
        settings += ["ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={key}"]
    argv = [program, "-D", data, *(f"--{setting}" for setting in settings)]
    world.server(*argv, port=port, cwd="/", **AS_SERVER)
    ready = ["pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "app"]
    until("PostgreSQL is ready", lambda: subprocess.run(ready, check=False).returncode == 0)
    return f"db.test:5432=127.0.0.1:{port}"


def psql(box, user, sql="select current_user", more="", **env):
    # Debian's psql is a wrapper that wants its settings in /etc.
    command = '"$(ls /usr/lib/postgresql/*/bin/psql | tail -1)" -wAtc "$SQL" "$TARGET"'
    target = f"host=db.test user={user} dbname=postgres {more}"
    return box.exec(command, env={"SQL": sql, "TARGET": target, **env})


def assert_logs_in(result, user):
    assert (result["stdout"], result["denied"]) == (f"{user}\n", []), result


def assert_denied(result, words):
    assert result["exit_code"] == 2, result
    assert words in result["stderr"], result
    assert [(d["host"], d["port"]) for d in result["denied"]] == [("db.test", 5432)], result


@pytest.fixture
def with_secret(hutch, world):
    hutch.env["PGPASSWORD"] = PASSWORD
    return lambda pin: hutch.create("--allow", pin, "--secret", "PGPASSWORD@db.test:5432")


def test_psql_works_with_a_plain_grant_and_no_other_port(hutch, world, cluster):
    box = hutch.create("--allow", start_server(world, cluster, world.authority))
    assert_logs_in(psql(box, "app", PGPASSWORD=PASSWORD), "app")
    refused = psql(box, "app", more="port=5433", PGPASSWORD=PASSWORD)
    assert refused["exit_code"] == 2
    assert [d["grant"] for d in refused["denied"]] == ["--allow db.test:5433"] * hutch.redirects


def test_the_gate_logs_in_for_the_box(hutch, world, cluster, with_secret):
    box = with_secret(start_server(world, cluster, world.authority))
    assert PASSWORD not in box.ok("env")
    for user in "app", "hashed", "outright":
        assert_logs_in(psql(box, user), user)
    trusting = "sslmode=verify-full sslrootcert=/etc/ssl/certs/ca-certificates.crt"
    for mode in "sslmode=disable", trusting:
        assert_logs_in(psql(box, "app", more=mode), "app")
    uses_tls = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
    assert psql(box, "app", uses_tls, "sslmode=disable")["stdout"] == "t\n"
    assert len(psql(box, "app", "select repeat('x', 900000)")["stdout"]) == 900001

    assert_denied(psql(box, "other", PGPASSWORD="its-own"), "placeholder")
    assert 'authentication failed for user "other"' in psql(box, "other")["stderr"]
    login = box.events("network.login")[0]["data"]
    assert (login["user"], login["database"], login["secret"]) == ("app", "postgres", "PGPASSWORD")
    assert PASSWORD not in hutch("events", "--json").out

    placeholder = box.ok("echo -n $PGPASSWORD")
    hutch("revoke", box.id, "--secret", "PGPASSWORD")
    assert "authentication failed" in psql(box, "app", PGPASSWORD=placeholder)["stderr"]


def test_a_query_can_be_cancelled(world, cluster, with_secret):
    box = with_secret(start_server(world, cluster, world.authority))
    program = box.ok("ls /usr/lib/postgresql/*/bin/psql | tail -1").strip()
    target = "host=db.test user=app dbname=postgres"
    process = box.start([program, "-c", "select pg_sleep(86400)", target])
    sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    box.until(f'test "$({program} -Atc "{sleeping}" "{target}")" = 1')
    box.api.post(f"{process}/signal", {"signal": "INT"})
    assert box.result(process)["exit_code"] == 1


def test_a_declared_login_is_for_one_user_and_one_database(hutch, world, cluster):
    pin = start_server(world, cluster, world.authority)
    hutch.plant("password", PASSWORD + "\n", 0o600)
    policy = f"""
version: 1
profiles:
  reports:
    network: {{allow: ["{pin}"]}}
    secrets:
      DATABASE:
        hosts: ["db.test:5432"]
        from: {{file: password}}
        as: {{postgres: {{user: app, database: postgres}}}}
"""
    box = hutch.create("--policy", hutch.plant("policy.yaml", policy), "--profile", "reports")
    assert_logs_in(psql(box, "app"), "app")
    assert_denied(psql(box, "outright"), "no secret is declared")
    assert_denied(psql(box, "app", more="dbname=template1"), "no secret is declared")
    # Physical replication takes no notice of the database, and copies them all.
    assert psql(box, "app", "IDENTIFY_SYSTEM", "replication=database")["exit_code"] == 0
    assert_logs_in(psql(box, "app", more="replication=off"), "app")
    assert_denied(psql(box, "app", "IDENTIFY_SYSTEM", "replication=on"), "replication")


def test_another_login_needs_the_consent_of_every_secret(hutch, world, cluster):
    pin = start_server(world, cluster, world.authority)
    hutch.env["LENIENT"] = hutch.env["STRICT"] = PASSWORD
    policy = """
version: 1
profiles:
  default:
    secrets:
      LENIENT: {hosts: ["db.test:5432"], from: {env: LENIENT}, foreign_credentials: true}
"""
    box = hutch.create("--policy", hutch.plant("policy.yaml", policy), "--allow", pin)
    assert_logs_in(psql(box, "other", PGPASSWORD="its-own"), "other")
    hutch("allow", box.id, "--secret", "STRICT@db.test:5432")
    assert_denied(psql(box, "other", PGPASSWORD="its-own"), "placeholder")


def test_a_server_that_is_not_trusted_gets_no_password(world, cluster, with_secret):
    box = with_secret(start_server(world, cluster, Authority(world.directory)))
    assert_denied(psql(box, "outright"), "certificate")
    assert box.events("network.login") == []


def test_without_tls_on_this_machine_only_scram_is_used(world, cluster, with_secret):
    box = with_secret(start_server(world, cluster, None))
    assert_logs_in(psql(box, "app"), "app")
    for user in "hashed", "outright":
        assert_denied(psql(box, user), "only SCRAM")
