"""Checking, repairing, backing up and restoring."""
import shutil

import pytest

from keyspace import describe
from resp import OK
from servers import ORACLE, admin, complaint, free_port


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
    assert '1 readable command, such as:\n  "SET" "third"' in report and f"{log.name}.damaged" in report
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


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_check_does_not_claim_to_cut_an_unfinished_write(start):
    server = start("--save", "")
    assert server.client("SET", "k", 1) == OK
    server.stop()
    [log] = server.folder.iterdir()
    log.write_bytes(log.read_bytes() + b"torn")
    before = files(server.folder)
    report = admin("check", server.folder).stdout
    assert "Leaving out 4 bytes" in report and "Cut" not in report and files(server.folder) == before


@pytest.fixture
def make_backup(start, tmp_path):
    def make(size):
        """Its snapshot's offset is a little over this size."""
        server = start()
        server.client.pipeline([["SET", "k", "b" * size], ["SET", "k", "backed up"], ["RI.SET", "ages", 1, 30]])
        assert admin("backup", tmp_path / "backup", "--port", server.port).returncode == 0
        return tmp_path / "backup"
    return make


@pytest.fixture
def used(start):
    """A stopped server whose log has reached an offset a little over 1,000."""
    server = start("--save", "")
    server.client.pipeline([["SET", "k", "u" * 1000], ["SET", "k", "used"], ["SET", "other", 1]])
    server.stop()
    return server


@pytest.mark.parametrize("size", [1, 9000], ids=["lower", "higher"])
@pytest.mark.parametrize("saved", [False, True], ids=["log", "snapshot"])
@pytest.mark.parametrize("copied", ["*", "snapshot-*"])
def test_a_backup_that_is_copied_into_a_used_folder_stops_start_up(make_backup, used, size, saved, copied):
    if saved:
        used.start()
        assert used.client("SAVE") == OK
        used.stop()
    backup = make_backup(size)
    for path in backup.glob(copied):
        shutil.copy2(path, used.folder)
    before = files(used.folder)
    assert "roarkv-admin restore" in complaint("--port", free_port(), "--dir", used.folder)
    assert "roarkv-admin restore" in admin("check", used.folder).stderr and files(used.folder) == before
    [snapshot] = backup.glob("snapshot-*")
    assert "Restored 2 keys" in admin("restore", used.folder / snapshot.name, used.folder).stdout
    used.start()
    assert used.client("MGET", "k", "other") == [b"backed up", None]


def test_a_log_is_not_replayed_on_a_backup_that_has_its_offset(start, used, tmp_path):
    unlogged = start("--appendonly", "no")
    assert admin("backup", tmp_path / "backup", "--port", unlogged.port).returncode == 0
    shutil.copytree(tmp_path / "backup", used.folder, dirs_exist_ok=True)
    assert "a backup has been copied" in complaint("--port", free_port(), "--dir", used.folder)


def test_files_that_a_snapshot_did_not_get_to_remove_are_no_strangers(used):
    used.start()
    used.client.pipeline([["SAVE"], ["SET", "k", "later"]])
    used.stop()
    older = files(used.folder)
    used.start()
    older.update(files(used.folder))
    assert used.client("SAVE") == OK
    used.kill()
    for name, content in older.items():
        (used.folder / name).write_bytes(content)
    used.start()
    assert used.client("GET", "k") == b"later"


def test_a_restore_keeps_what_it_replaces_and_can_be_undone(make_backup, used):
    backup = make_backup(1)
    source, replaced = files(backup), files(used.folder)
    assert "Restored 2 keys" in admin("restore", backup, used.folder).stdout
    assert files(backup) == source and files(used.folder / "before-restore-1") == replaced
    used.start()
    assert used.client("MGET", "k", "other") == [b"backed up", None]
    assert "in use by another server" in admin("restore", backup, used.folder).stderr
    used.stop()
    assert "before-restore-2" in admin("restore", used.folder / "before-restore-1", used.folder).stdout
    used.start()
    assert used.client("MGET", "k", "other") == [b"used", b"1"]


def test_an_rdb_file_is_restored_even_from_inside_the_folder(start, used):
    redis = start("--save", "", binary=ORACLE)
    redis.client.pipeline([["SET", "k", "of redis"], ["SAVE"]])
    shutil.copy(redis.folder / "dump.rdb", used.folder)
    assert "Restored 1 key." in admin("restore", used.folder / "dump.rdb", used.folder).stdout
    used.start()
    assert used.client("MGET", "k", "other") == [b"of redis", None]


def test_a_source_that_is_damaged_or_empty_replaces_nothing(make_backup, used, tmp_path):
    backup = make_backup(1)
    damage(next(backup.glob("snapshot-*")), b"backed")
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("no data")
    before = files(used.folder)
    for source, reason in [(backup, "damaged"), (tmp_path / "empty", "holds no"), (tmp_path / "text", "not an RDB"),
                           (tmp_path / "missing", "does not exist"), (used.folder, "from itself")]:
        assert reason in admin("restore", source, used.folder).stderr
        assert files(used.folder) == before and len(list(used.folder.iterdir())) == len(before)


def test_an_interrupted_restore_stops_start_up_until_it_is_run_again(make_backup, used):
    backup = make_backup(1)
    used.start()
    used.stop()
    replaced = files(used.folder)
    assert admin("restore", backup, used.folder).returncode == 0
    # Take back its last two steps.
    next(used.folder.glob("snapshot-*")).rename(used.folder / "restore-unfinished.roarkv")
    (used.folder / "before-restore-1" / max(replaced)).rename(used.folder / max(replaced))
    assert "restore again" in complaint("--port", free_port(), "--dir", used.folder)
    assert admin("restore", backup, used.folder).returncode == 0
    assert files(used.folder / "before-restore-1") == replaced
    used.start()
    assert used.client("GET", "k") == b"backed up"
