"""Checking, repairing and backing up."""
from keyspace import describe
from resp import OK
from servers import admin, complaint, free_port


def damage(path, marker):
    content = path.read_bytes()
    path.write_bytes(content.replace(marker, marker.upper()))
    return path.read_bytes()


def test_repair_cuts_the_log_at_the_damage_that_check_finds(start):
    server = start("--save", "", "--appendfsync", "always")
    for key in ("first", "second", "third"):
        assert server.client("SET", key, 1) == OK
    assert "in use by another server" in admin("check", server.folder).stderr
    server.stop()
    assert "sound, and holds 3 keys" in admin("check", server.folder).stdout
    assert "nothing to repair" in admin("repair", server.folder).stdout

    [log] = server.folder.iterdir()
    damaged = damage(log, b"second")
    checked = admin("check", server.folder)
    assert checked.returncode == 1 and f"{log.name}: at offset " in checked.stderr and log.read_bytes() == damaged
    assert "a record is damaged" in complaint("--port", free_port(), "--dir", server.folder)
    report = admin("repair", server.folder).stdout
    assert '1 readable commands, such as:\n  "SET" "third"' in report and f"{log.name}.damaged" in report
    assert log.with_suffix(".roarkv.damaged").read_bytes() == damaged
    server.start()
    assert server.client("KEYS", "*") == [b"first"]


def test_a_damaged_snapshot_is_not_repaired(server):
    server.client.pipeline([["SET", "precious", 1], ["SAVE"]])
    server.stop()
    [snapshot] = server.folder.glob("snapshot-*")
    damaged = damage(snapshot, b"precious")
    assert "restore a backup" in admin("repair", server.folder).stderr and snapshot.read_bytes() == damaged


def test_a_backup_of_a_running_server_is_a_data_folder(start, tmp_path):
    server = start()
    server.client.pipeline([["RI.SET", "ages", 1, 30], ["R.SETRANGE", "ids", 0, 99], ["SET", "k", "v", "EX", 9000]])
    expected = describe(server)
    assert server.client("CONFIG", "SET", "requirepass", "p") == OK
    backup = ["backup", tmp_path / "backup", "--port", server.port]
    assert "NOAUTH" in admin(*backup).stderr
    assert "Backed up 3 keys" in admin(*backup, "--password", "p").stdout
    assert "is not empty" in admin(*backup, "--password", "p").stderr
    assert describe(start(folder=tmp_path / "backup")) == expected
