"""A tiny package that links a tiny "CUDA" library, as the frameworks link the real ones."""

import subprocess

import pytest

CASE = """
import linked

def test_cpu():
    assert linked.library.on_cpu() == 1

def test_versioned_symbol():
    assert linked.library.on_gpu() == 2

def test_plain_symbol():
    assert linked.library.across() == 3
"""


@pytest.fixture(scope="module", autouse=True)
def _published(index, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")

    def library(name, source, *options):
        command = [
            "cc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name}",
            "-o",
            name,
            "-xc",
            "-",
            "-xnone",
            *options,
        ]
        subprocess.run(command, input=source, text=True, cwd=folder, check=True)
        return (folder / name).read_bytes()

    (folder / "map").write_text("libcublas.so.99 { global: cublasCreate_v2; };")
    blas = library("libcublas.so.99", "int cublasCreate_v2() { return 2; }", "-Wl,--version-script=map")
    nccl = library("libnccl.so.99", "int ncclSend() { return 3; }")
    source = "int cublasCreate_v2(), ncclSend(); int on_cpu() { return 1; }"
    source += "int on_gpu() { return cublasCreate_v2(); } int across() { return ncclSend(); }"
    core = library("core.so", source, "libcublas.so.99", "libnccl.so.99", "-Wl,-z,now")
    index.publish(
        "nvidia-tiny",
        "1.0",
        files={"nvidia/tiny/lib/libcublas.so.99": blas, "nvidia/tiny/lib/libnccl.so.99": nccl},
    )
    code = "import ctypes\nlibrary = ctypes.CDLL(__path__[0] + '/core.so')"
    index.publish("linked", "1.0", code, requires=["nvidia-tiny"], files={"linked/core.so": core})


def test_a_called_stand_in_is_an_error_and_never_the_frameworks_failure(project):
    record = project.case("linked", CASE, package="linked")
    done = project.pytest("--target=linked==1.0")
    assert "1 passed, 2 errors" in done.stdout
    assert [row["outcome"] for row in done.rows] == ["pass", "unavailable", "unavailable"]
    assert "cublasCreate_v2" in done.rows[1]["message"]
    assert "--full-install" in done.rows[2]["message"]
    assert project.cli("record", "linked", "--target=linked==1.0").returncode == 3
    assert "symbol" not in record.read_text()


def test_a_full_install_has_the_real_libraries(project):
    project.case("linked", CASE, package="linked")
    assert "3 passed" in project.pytest("--target=linked==1.0", "--full-install").stdout
