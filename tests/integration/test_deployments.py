"""The config files, arguments and folders with which people start Redis and Valkey."""
import os
import subprocess

import pytest

from primaries import mock_primary
from resp import OK, Error, encode, pairs
from servers import BINARY, ORACLE, SOURCES, Server, complaint, free_port, run, wait_until


def settings(client, *names):
    return [client("CONFIG", "GET", name)[1].decode() for name in names]


def is_unknown(reply):
    return isinstance(reply, Error) and reply.text.startswith("ERR unknown command")


class Exactly(Server):
    """A server that gets no argument but those given."""

    def __init__(self, port, *arguments, **process):
        self.port = port
        self.process = subprocess.Popen([BINARY, *map(str, arguments)], stdout=subprocess.DEVNULL, **process)
        wait_until(self.answers)
        self.client = self.connect()

    def __enter__(self):
        return self.client

    def __exit__(self, *_):
        assert self.stop() == 0


def test_a_file_like_gitlabs(tmp_path):
    port = free_port()
    (tmp_path / "redis.conf").write_text(f"""
        daemonize no
        pidfile "{tmp_path}/missing/redis_0.pid"
        port {port}
        tcp-backlog 511
        bind 127.0.0.1
        unixsocket {tmp_path}/redis.socket
        unixsocketperm 777
        save 900 1
        save 300 10
        dir {tmp_path}
        replica-serve-stale-data yes
        replica-read-only yes
        rename-command KEYS ""
        lazyfree-lazy-eviction no
        appendonly no
        notify-keyspace-events ""
        hash-max-ziplist-entries 512
        list-max-ziplist-entries 512
        list-max-ziplist-value 64
        client-output-buffer-limit replica 256mb 64mb 60
        """)
    with Exactly(port, tmp_path / "redis.conf") as client:
        assert is_unknown(client("KEYS", "*")) and settings(client, "save") == ["900 1 300 10"]


def test_the_arguments_and_files_of_bitnamis_chart(start, tmp_path):
    (tmp_path / "redis.conf").write_text('appendonly yes\nsave ""\n')
    (tmp_path / "replica.conf").write_text(
        'dir /data\nslave-read-only yes\nrename-command FLUSHDB ""\nrename-command FLUSHALL ""\n')
    options = ["--requirepass", "p", "--masterauth", "p", "--include", tmp_path / "redis.conf",
               "--include", tmp_path / "replica.conf"]
    primary = start(*options)
    replica = start("--replicaof", "127.0.0.1", primary.port, *options)
    assert primary.client.pipeline([["AUTH", "p"], ["SET", "k", 1]]) == [OK, OK] and replica.client("AUTH", "p") == OK
    wait_until(lambda: replica.client("GET", "k") == b"1")
    assert is_unknown(primary.client("FLUSHALL")) and settings(replica.client, "save") == [""]


def test_a_file_like_redis_has_survives_sentinels_rewrite(start, tmp_path):
    (tmp_path / "redis.conf").write_text("""dir "/data"
        rename-command FLUSHDB ""
        rename-command FLUSHALL ""
        maxmemory 0
        maxmemory-policy volatile-lru
        min-replicas-max-lag 5
        min-replicas-to-write 1
        rdbchecksum yes
        repl-diskless-sync yes
        save 900 1
        slave-announce-ip 127.0.0.1
        """)
    server = start(tmp_path / "redis.conf")
    assert server.client.pipeline([["REPLICAOF", "127.0.0.1", free_port()], ["CONFIG", "REWRITE"]]) == [OK, OK]
    server.crash_and_restart()
    assert is_unknown(server.client("FLUSHDB")) and server.client("ROLE")[0] == b"slave"


@pytest.mark.oracle
@pytest.mark.parametrize("source", SOURCES)
def test_what_a_peer_rewrites_and_every_setting_that_it_has(start, tmp_path, source):
    config = tmp_path / "redis.conf"
    config.write_text("user app on >secret ~app:* +@all -debug\nrename-command KEYS scan-all\n")
    peer = start(config, binary=source)
    for setting in (("masterauth", "m"), ("slowlog-max-len", 7), ("maxmemory", "1gb")):
        assert peer.client("CONFIG", "SET", *setting) == OK
    assert peer.client("CONFIG", "REWRITE") == OK
    every = pairs(peer.client("CONFIG", "GET", "*"))
    peer.stop()
    client = start(config).client
    assert settings(client, "masterauth", "slowlog-max-len", "maxmemory") == ["m", "7", str(1 << 30)]
    assert client.pipeline([["AUTH", "app", "secret"], ["SCAN-ALL", "*"]]) == [OK, []]

    config.write_bytes(b"".join(b'%s "%s"\n' % setting for setting in every.items()))
    assert start(config).client("DBSIZE") == 0


@pytest.mark.parametrize("arguments, name, value", [
    (["--maxmemory 128mb"], "maxmemory", str(128 << 20)),
    (["--save"], "save", ""),
    (["--save 60 1", "--save", "30 2"], "save", "60 1 30 2"),
    (["--masterauth 'a b'"], "masterauth", "a b"),
    (["--MaxClients=77"], "maxclients", "77"),
    (["--primaryuser", "u"], "masteruser", "u"),
    (["redis-server", "--timeout", 5], "timeout", "5"),
    (["/usr/local/bin/valkey-server", "--timeout", 5], "timeout", "5")], ids=str)
def test_a_form_of_arguments(start, arguments, name, value):
    assert settings(start(*arguments).client, name) == [value]


def test_values_that_start_with_a_dash(tmp_path):
    port = free_port()
    with Exactly(port, "--port", port, "--dir", tmp_path, "--bind", "127.0.0.1", "-::1",
                 "--user", "app", "on", "nopass", "-@all", "+get", "--user other off", "--save") as client:
        assert settings(client, "bind", "save") == ["127.0.0.1 -::1", ""]
        assert client("ACL", "USERS") == [b"app", b"default", b"other"]
        assert pairs(client("ACL", "GETUSER", "app"))[b"commands"] == b"-@all +get"


@pytest.mark.parametrize("dash_is_last", [False, True])
def test_each_source_overrides_those_before_it(tmp_path, dash_is_last):
    names = ["timeout", "maxclients", "slowlog-max-len", "repl-timeout"]
    (tmp_path / "file").write_text("".join(f"{name} 2\n" for name in names[1:]))
    (tmp_path / "input").write_text("".join(f"{name} 3\n" for name in names[2:]))
    port = free_port()
    flags = [f"--{names[3]}", 4, "--port", port, "--save", 9, 9]
    with (tmp_path / "input").open() as text, Exactly(
            port, *(f"--{name} 1" for name in names), "--dir", tmp_path, "redis-server", tmp_path / "file",
            *(flags + ["-"] if dash_is_last else ["-"] + flags), stdin=text) as client:
        assert settings(client, *names) == ["1", "2", "3", "4"]


def test_the_environments_password_overrides_an_included_file(start, tmp_path, monkeypatch):
    monkeypatch.setenv("ROARKV_PASSWORD", "outer")
    (tmp_path / "conf").write_text("requirepass inner\n")
    assert start("--include", tmp_path / "conf").client("AUTH", "outer") == OK


@pytest.mark.parametrize("arguments, reason", [
    (["--colour", "red"], 'unknown flag "--colour"'), (["a.conf", "b.conf"], 'unexpected argument "b.conf"'),
    (["--include", "missing.conf"], "cannot read"), (["--maxmemory '1"], "unbalanced quotes"),
    (["--maxmemory 1 2"], "wrong number of arguments"), (["--rename-command", "get"], "wrong number of arguments"),
    (["--user", "u", "db=1"], "some databases"), (["--user", "u", "-debgu"], "Unknown command")], ids=str)
def test_bad_arguments_are_named(tmp_path, arguments, reason):
    assert reason in complaint(*arguments, "--port", free_port(), "--dir", tmp_path)


def test_relative_paths_start_in_the_data_folder_but_includes_where_the_server_started(tmp_path):
    home = tmp_path / "a[1]"
    (home / "data").mkdir(parents=True)
    (home / "data/users.acl").write_text("user app on nopass +@all alldbs -debug -@json\n")
    (home / "more.conf").write_text("timeout 9\n")
    (home / "conf").write_text("dir data\ninclude mo*.conf\naclfile users.acl\nlogfile log\npidfile pid\n")
    port = free_port()
    with Exactly(port, "conf", "--port", port, cwd=home) as client:
        assert client.pipeline([["CONFIG", "REWRITE"], ["ACL", "SAVE"], ["ACL", "LOAD"]]) == [OK] * 3
        assert int((home / "data/pid").read_text()) == int(client.info()["process_id"])
    assert "Ready to accept" in (home / "data/log").read_text()
    assert "+@all -debug -@json" in (home / "data/users.acl").read_text()
    assert "timeout" not in (home / "conf").read_text()
    assert sorted(os.listdir(home)) == ["conf", "data", "more.conf"]


@pytest.mark.parametrize("has_dump", [False, True])
def test_an_empty_appendonlydir_is_passed_over_at_every_start(start, tmp_path, has_dump):
    folder = tmp_path / "data"
    (folder / "appendonlydir").mkdir(parents=True)
    if has_dump:
        redis = start(folder=folder, binary=ORACLE)
        assert redis.client.pipeline([["SET", "old", 1], ["SAVE"]]) == [OK, OK]
        redis.kill()
    server = start("--appendonly", "yes", folder=folder)
    assert server.client("SET", "new", 1) == OK
    server.crash_and_restart()
    assert server.client("DBSIZE") == 1 + has_dump


@pytest.mark.parametrize("hides", ["yes", "no"])
def test_user_data_can_be_kept_out_of_the_messages(start, tmp_path, hides):
    log = tmp_path / "log"
    with mock_primary(encode("NOSUCH", "alice", "private")) as port:
        start("--hide-user-data-from-log", hides, "--logfile", log, "--replicaof", "127.0.0.1", port)
        wait_until(lambda: "NOSUCH" in log.read_text())
    assert {"alice" in log.read_text(), "private" in log.read_text()} == {hides == "no"}


def test_help_is_in_groups():
    text = run("--help").stdout
    assert text.index("Replication:") < text.index("--replica-read-only") < text.index("Cluster:")
    assert "always|everysec|no" in text and "activedefrag" not in text
