"""Flags, the environment, rewritten files, and the directives of Redis that cannot be ignored."""
import stat
from pathlib import Path

import pytest

from resp import OK, Error
from servers import admin, complaint, free_port


@pytest.fixture
def refusal(tmp_path):
    return lambda *options: complaint(*options, "--port", free_port(), "--dir", tmp_path / "data")


@pytest.mark.parametrize("flags", [["--requirepass", "--save", ""], ["--requirepass=", "--daemonize=no"],
                                   ["--masterauth", "--save=1 1"], ["--hz", "--protected-mode", "no"]], ids=str)
def test_a_flag_does_not_take_the_next_flag_as_its_value(refusal, flags):
    assert f"{flags[0].strip('=')}: it has no value" in refusal(*flags)


def test_nor_does_a_flag_of_the_admin_tool(server, tmp_path):
    assert "it has no value" in admin("backup", tmp_path / "b", "--port", server.port, "--password", "--user=u").stderr


@pytest.mark.parametrize("flags, password", [(["--requirepass=--odd"], "--odd"), (["--requirepass", "-odd"], "-odd")])
def test_a_password_may_start_with_dashes(start, flags, password):
    assert start(*flags).client("AUTH", password) == OK


@pytest.mark.parametrize("name, value, reason", [
    ("ROARKV_PASSWORD", "", "is empty"), ("ROARKV_PASSWORD_FILE", "", "is empty"),
    ("ROARKV_PASSWORD_FILE", "/dev/null", "is empty"), ("ROARKV_PASSWORD_FILE", ".", "cannot read")])
def test_a_password_that_did_not_arrive_stops_start_up(refusal, monkeypatch, name, value, reason):
    monkeypatch.setenv(name, value)
    assert reason in refusal()


def test_a_repeated_flag_acts_as_a_repeated_line_does_in_redis(start):
    client = start("--bind", "127.0.0.2", "--save", 1, 1, "--save", "", "--save", 9, 1, "--save", 8, 2,
                   "--user", "a", "on", "--user", "b", "off", "--slaveof", "127.0.0.1", 1, "--replicaof", "no", "one",
                   "--oom-score-adj-values", 1, 2, 3, "--oom-score-adj-values", 4, 5, 6).client
    values = [client("CONFIG", "GET", name)[1] for name in ("bind", "save", "replicaof", "oom-score-adj-values")]
    assert values == [b"127.0.0.1", b"9 1 8 2", b"", b"4 5 6"]
    assert client("ACL", "USERS") == [b"a", b"b", b"default"]


def test_passwords_leave_the_arguments_that_other_users_can_read(start):
    server = start("--requirepass", "secret1", "--masterauth=secret2", "--user", "u", "on", ">secret3")
    assert b"secret" not in Path(f"/proc/{server.process.pid}/cmdline").read_bytes()
    assert server.client("AUTH", "secret1") == server.client("AUTH", "u", "secret3") == OK


def test_a_password_is_not_undone_by_a_default_user_that_needs_none(start, refusal, tmp_path):
    config = tmp_path / "redis.conf"
    config.write_text("user default on nopass ~* &* +@all\n")
    assert "nopass" in refusal(config, "--requirepass", "p")

    config.write_text("requirepass p\n")
    server = start(config)
    requests = [["AUTH", "p"], ["ACL", "SETUSER", "default", "nopass", "-keys"], ["CONFIG", "REWRITE"]]
    assert server.client.pipeline(requests) == [OK] * 3
    server.crash_and_restart()
    assert server.client("DBSIZE") == 0


def test_a_withdrawn_password_leaves_the_rewritten_file(start, tmp_path):
    (tmp_path / "conf").write_text("requirepass old\n")
    requests = [["AUTH", "old"], ["CONFIG", "SET", "requirepass", ""], ["CONFIG", "REWRITE"]]
    assert start(tmp_path / "conf").client.pipeline(requests) == [OK] * 3
    assert 'requirepass ""' in (tmp_path / "conf").read_text()


def test_a_rewritten_file_keeps_its_link_and_mode_but_hides_a_password(start, tmp_path):
    real, link = tmp_path / "real.conf", tmp_path / "link.conf"
    real.touch()
    real.chmod(0o644)
    link.symlink_to(real)
    client = start(link).client
    for name, mode in (("timeout", 0o644), ("masterauth", 0o640)):
        assert client("CONFIG", "SET", name, 777) == client("CONFIG", "REWRITE") == OK
        assert f"{name} 777" in real.read_text() and stat.S_IMODE(real.stat().st_mode) == mode


def test_other_users_cannot_read_the_data(server):
    server.client.pipeline([["SET", "k", "v"], ["SAVE"], ["SET", "k", "w"]])
    assert {path.stat().st_mode & stat.S_IRWXO for path in server.folder.iterdir()} == {0}


@pytest.mark.parametrize("name, value", [
    ("import-mode", "yes"), ("bind-source-addr", "127.0.0.2"),
    ("socket-mark-id", 1), ("locale-collate", "en_US.UTF-8"), ("dbfilename", "old/dump.rdb")])
def test_a_value_that_would_not_be_honoured_is_refused(server, refusal, name, value):
    assert name in refusal(f"--{name}", value)
    assert isinstance(server.client("CONFIG", "SET", name, value), Error)


@pytest.mark.parametrize("name, value", [
    ("tls-cluster", "yes"), ("cluster-allow-reads-when-down", "no"), ("cluster-replica-no-failover", "yes")])
def test_so_is_one_that_only_a_cluster_would_not_honour(server, refusal, name, value):
    assert name in refusal(f"--{name}", value, "--cluster-enabled", "yes", "--cluster-etcd",
                           f"http://127.0.0.1:{free_port()}")
    assert server.client("CONFIG", "SET", name, value) == OK
