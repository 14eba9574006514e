"""The .deb, unpacked away from the checkout."""
import subprocess
from pathlib import Path

from servers import BINARY


def test_the_packaged_server_keeps_its_bitmaps(start, tmp_path):
    subprocess.run(["cpack", "-B", tmp_path], cwd=Path(BINARY).parent, check=True)
    [package] = tmp_path.glob("roarkv_*.deb")
    assert "libhwy1" in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    root = tmp_path / "root"
    subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    assert "Type=notify" in (root / "lib/systemd/system/roarkv.service").read_text()
    server = start(root / "etc/roarkv/roarkv.conf", binary=root / "usr/bin/roarkv-server")
    server.client("R.SETINTARRAY", "ids", 1, 2, 70000)
    server.crash_and_restart()
    assert server.client("R.COUNT", "k1 - range(0, 1)", 1, "ids") == 2
