"""Users beside Redis's, their file, and TLS."""
import socket
import ssl

import pytest

from resp import OK, Error, Status, pairs
from servers import free_port

RULES = [
    "on >a >b <a ~cache:* %R~shared:* %W~inbox &news.* +@read -keys +set +publish +psubscribe +client|id",
    "on nopass allkeys allchannels +@all -@dangerous -config +config|get",
    "on +@list ~a (+get ~b) (+set %W~c &x)", "on +select|1 +@string -@write ~*", "+get -get reset",
    "+nothing", "~* ~more", "#short", "<unknown", "(+get", "%X~a"]
REQUESTS = ["get cache:1", "get shared:1", "set shared:1 v", "set inbox v", "set inbox v get", "keys *", "get b",
            "get a", "set c v", "lmove a b left left", "publish news.x m", "publish x m", "psubscribe news.*",
            "psubscribe news.a*", "client id", "client list", "config get x", "config set x y", "select 1", "select 2"]


@pytest.mark.oracle
def test_rules_allow_what_they_do_in_redis(server, oracle):
    def outcomes(client):
        for number, rules in enumerate(RULES):
            made = client("ACL", "SETUSER", number, *rules.split()) == OK
            yield rules, made
            if made:
                user = pairs(client("ACL", "GETUSER", number))
                yield [user[field] for field in (b"passwords", b"keys", b"channels")]
                yield [request for request in REQUESTS if client("ACL", "DRYRUN", number, *request.split()) == OK]
    assert list(outcomes(server.client)) == list(outcomes(oracle.client))


@pytest.mark.oracle
def test_commands_are_in_the_categories_that_redis_gives_them(server, oracle):
    def categories(client, name):
        row = client("COMMAND", "INFO", name)[0]
        return row and {category.text for category in row[6]} - {"@fast", "@slow"}
    names = [name for name in server.client("COMMAND", "LIST") if categories(oracle.client, name)]
    assert len(names) > 250
    names.remove(b"wait")  # Redis 7.0 does not count it as blocking.
    assert {name: categories(server.client, name) ^ categories(oracle.client, name) for name in names
            if categories(server.client, name) != categories(oracle.client, name)} == {}


@pytest.mark.threads
def test_clients_lose_a_deleted_user_and_a_withdrawn_channel(server):
    assert server.client("ACL", "SETUSER", "u", "on", ">p", "+@all", "&a", "&b", "~*") == OK
    kept, dropped, blocked = clients = [server.connect() for _ in range(3)]
    for client, request in zip(clients, (["SUBSCRIBE", "a"], ["SUBSCRIBE", "b"], ["PING"])):
        assert client("AUTH", "u", "p") == OK
        client(*request)
    blocked.send("BLPOP", "q", 0)
    assert server.client("ACL", "SETUSER", "u", "resetchannels", "&a") == OK
    assert dropped.is_closed() and kept("PING") == [b"pong", b""]
    assert server.client("ACL", "DELUSER", "u") == 1
    assert kept.is_closed() and blocked.is_closed()


def test_the_acl_file_is_loaded_whole_or_not_at_all_and_saved_without_passwords(start, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b"\xef\xbb\xbf# staff\r\n\r\nuser reader on >secret ~* +@read (+set ~own)\r\n")
    server = start("--aclfile", path)
    users = server.client("ACL", "LIST")
    path.write_text("user fine on\nuser broken +nothing\n")
    assert "line 2" in server.client("ACL", "LOAD").text
    assert server.client("ACL", "SAVE") == OK and "secret" not in path.read_text()
    server.crash_and_restart()
    assert server.client("ACL", "LIST") == users
    assert server.client("AUTH", "reader", "secret") == OK


def test_a_large_request_is_refused_before_auth(start):
    client = start("--requirepass", "p").client
    assert client("AUTH", "x" * 20000).text.startswith("ERR Protocol error")


@pytest.mark.threads
def test_tls_checks_clients_carries_bulk_data_and_takes_a_new_certificate(start, identity):
    own, renewed, member, stranger = map(identity, ("own", "renewed", "member", "stranger"))
    port = free_port()
    server = start("--tls-port", port, "--tls-cert-file", own[0], "--tls-key-file", own[1],
                   "--tls-ca-cert-file", member[0])

    def connect(trusted, shown=None):
        context = ssl.create_default_context(cafile=trusted[0])
        if shown:
            context.load_cert_chain(*shown)
        return server.connect(context.wrap_socket(socket.create_connection(("127.0.0.1", port)),
                                                  server_hostname="127.0.0.1"))

    value = bytes(range(256)) * 40000
    assert connect(own, member).pipeline([["SET", "k", value]] + [["GET", "k"]] * 2) == [OK, value, value]
    for shown in (None, stranger):
        with pytest.raises(OSError):
            connect(own, shown)("PING")
    assert isinstance(server.client("CONFIG", "SET", "tls-cert-file", renewed[0]), Error)
    assert server.client("CONFIG", "SET", "tls-cert-file", renewed[0], "tls-key-file", renewed[1],
                         "tls-auth-clients", "optional") == OK
    assert connect(renewed)("PING") == Status("PONG")
