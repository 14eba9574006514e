"""The builds that users make, with whatever compiler they have."""
import subprocess

import pytest

from servers import ROOT


def configure(source, build, *options):
    """Returns the compiler's command lines."""
    subprocess.run(["cmake", "-S", source, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options], check=True)
    commands = (build / "compile_commands.json").read_text()
    assert "server/app/server.cpp" in commands
    return commands


@pytest.mark.parametrize("options, ours", [([], False), (["-DROARKV_TESTS=ON"], True)])
def test_warnings_are_errors_only_in_a_build_with_tests(tmp_path, options, ours):
    assert ("-Werror" in configure(ROOT, tmp_path, "--preset", "release", *options)) == ours


def test_a_project_can_add_the_checkout_as_a_subdirectory(tmp_path):
    project = (ROOT / "tests/package/embedder/CMakeLists.txt").read_text()
    (tmp_path / "CMakeLists.txt").write_text(
        project.replace("find_package(roarkv REQUIRED)", f'add_subdirectory("{ROOT}" roarkv)'))
    (tmp_path / "main.cpp").touch()
    assert "-Werror" not in configure(tmp_path, tmp_path / "build")
