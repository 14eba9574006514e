"""The .deb, as dpkg installs it under a scratch root."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from servers import BINARY, ROOT


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    subprocess.run(["cpack", "-B", folder], cwd=Path(BINARY).parent, check=True)
    [made] = folder.glob("roarkv_*.deb")
    return made


class Machine:
    """An empty root, with a systemctl that only notes what it is asked."""

    def __init__(self, folder):
        self.root, self.mocks = folder / "root", folder / "mocks"
        for path in (self.mocks, self.root / "var/lib/dpkg", self.root / "run/systemd/system"):
            path.mkdir(parents=True)
        systemctl = self.mocks / "systemctl"
        systemctl.write_text(f'#!/bin/sh\necho "$*" >>{self.mocks}/calls\n')
        systemctl.chmod(0o755)

    def dpkg(self, *arguments):
        """Returns what systemctl was asked."""
        calls = self.mocks / "calls"
        calls.write_text("")
        subprocess.run(["dpkg", f"--root={self.root}", "--log=/dev/null",
                        "--force-script-chrootless,depends,not-root", *arguments],
                       env=os.environ | {"PATH": f"{self.mocks}:/usr/sbin:/usr/bin:/sbin:/bin"}, check=True)
        return calls.read_text().splitlines()


@pytest.fixture
def machine(package, tmp_path):
    made = Machine(tmp_path)
    assert made.dpkg("--install", package) == ["--system daemon-reload"]
    return made


def test_lintian_finds_no_error(package):
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error", package], check=True)


def test_the_packaged_server_keeps_its_bitmaps(machine, start):
    assert "Type=notify" in (machine.root / "lib/systemd/system/roarkv.service").read_text()
    server = start(machine.root / "etc/roarkv/roarkv.conf", binary=machine.root / "usr/bin/roarkv-server")
    server.client("R.SETINTARRAY", "ids", 1, 2, 70000)
    server.crash_and_restart()
    query = [machine.root / "usr/bin/roarkv", "-p", str(server.port), "query"]
    assert subprocess.check_output([*query, "R.COUNT", "k1 - range(0, 1)", "1", "ids"], text=True) == "2\n"


def test_an_upgrade_restarts_the_service_and_keeps_its_settings(machine, package):
    settings = machine.root / "etc/roarkv/roarkv.conf"
    settings.write_text("requirepass secret\n")
    assert machine.dpkg("--install", package) == ["--system daemon-reload", "try-restart roarkv.service"]
    assert settings.read_text() == "requirepass secret\n" and settings.stat().st_mode & 0o077 == 0


def test_removal_stops_the_service_and_a_purge_leaves_only_the_data(machine):
    enabled = machine.root / "etc/systemd/system/multi-user.target.wants/roarkv.service"
    data = machine.root / "var/lib/roarkv/position.roarkv"
    for path in (enabled, data):
        path.parent.mkdir(parents=True)
    enabled.symlink_to("/lib/systemd/system/roarkv.service")
    data.touch()

    assert machine.dpkg("--remove", "roarkv") == ["stop roarkv.service", "--system daemon-reload"]
    assert (machine.root / "etc/roarkv/roarkv.conf").exists()
    machine.dpkg("--purge", "roarkv")
    assert set(machine.root.rglob("*roarkv*")) == {data, data.parent}


def test_a_machine_without_systemd_is_asked_nothing(machine, package):
    (machine.root / "run/systemd/system").rmdir()
    assert machine.dpkg("--install", package) == [] and machine.dpkg("--purge", "roarkv") == []


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.M)}


def test_every_link_in_the_manual_leads_somewhere(machine):
    links = [(page, path, anchor) for page in (machine.root / "usr/share/doc/roarkv").rglob("*.md")
             for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())]
    assert len(links) > 40
    dead = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(f"{page.name}: {path}#{anchor}")
    assert dead == []


def test_the_notices_of_the_compiled_in_libraries_are_there(machine):
    docs = machine.root / "usr/share/doc/roarkv"
    assert "the roarkv authors" in (docs / "copyright").read_text()
    notices = " ".join(notice.name for notice in (docs / "licenses").iterdir())
    table = (docs / "NOTICE.md").read_text().split("\n## ")[1]
    libraries = set(re.findall(r"^\| ([\w.]+)", table, re.M)) - {"Library", "Boost"}
    assert len(libraries) > 5
    assert [name for name in libraries if name.lower().replace("highway", "hwy") not in notices] == []


def test_the_image_installs_every_library_that_the_programs_load(package):
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    needed = {entry.split()[0] for entry in depends.split(",")} - {"libc6", "libgcc-s1", "libstdc++6"}
    assert "libhwy1" in needed and needed <= set((ROOT / "Dockerfile").read_text().split())
