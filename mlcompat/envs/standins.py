"""Stand-ins for the CUDA libraries that a lean environment leaves out, and shims for old releases.

A stand-in has the soname, symbols and symbol versions that the loader asks for. Called, it names the symbol
and ends the process, so it can never lend a framework a made-up result.
"""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import shutil
import struct
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mlcompat.envs.uv import Processes
from mlcompat.support.errors import BuildError

EXIT_STATUS = 86
MARK = "mlcompat stand-in called: "
DL_SYM = "libmlcompat_dl_sym.so"

# Not libcuda.so.1: that is the driver, whose absence frameworks handle themselves.
_CUDA_LIBRARY = re.compile(
    r"lib(cu(?:dart|blas|dnn|fft|file|pti|rand|solver|sparse|tensor|dss)|nccl|npp|nv(?:rtc|shmem|JitLink|jpeg|ToolsExt))"
)
_OLD_OPENSSL = re.compile(r"lib(ssl|crypto)\.so\.1\.1$")
_ENDS = """\
#include <string.h>
#include <unistd.h>
static int end(const char *text) { if (write(2, text, strlen(text))) {} _exit(%d); }
"""
_DL_SYM_SOURCE = """\
#define _GNU_SOURCE
#include <dlfcn.h>
void *_dl_sym(void *handle, const char *name, void *caller) {
    return dlsym(handle == RTLD_NEXT ? dlopen("libc.so.6", RTLD_LAZY) : handle, name);
}
"""
_NO_DRIVER = 35  # cudaErrorInsufficientDriver

#: soname -> symbol -> its version, or "" for none.
Wanted = dict[str, dict[str, str]]
#: What each library links to, by its file. The environments of one search share most of theirs.
_NEEDED: dict[tuple[int, ...], list[str]] = {}


def build(site: Path, folder: Path, *, lean: bool, shims: Collection[str], processes: Processes) -> None:
    """Compile into `folder` what the packages in `site` link and nothing provides."""
    if sys.platform != "linux":
        return
    folder.mkdir(exist_ok=True)
    if "dl_sym" in shims:
        _compile(folder, DL_SYM, _DL_SYM_SOURCE, ["-ldl"], processes)
    wanted = missing_libraries(site) if lean or "no_driver" in shims else {}
    if "old_openssl" in shims and not _on_system("libssl.so.1.1", processes):
        wanted |= missing_libraries(site, _OLD_OPENSSL)

    def make(soname: str, symbols: dict[str, str]) -> None:
        # The real CUDA runtime answers like this where there is no driver, and old Paddle asks it on import.
        answers = "no_driver" in shims and soname.startswith("libcudart.")
        if not lean and _CUDA_LIBRARY.match(soname) and (not answers or _on_system(soname, processes)):
            return
        body = f"return {_NO_DRIVER};" if answers else f'return end("\\n{MARK}%s ({soname})\\n");'
        source = _ENDS % EXIT_STATUS
        source += "".join(f"long {name}(void) {{ {body.replace('%s', name)} }}\n" for name in symbols)
        if "cudnn_version" in shims:
            # OneFlow's nn.Graph asks for it only to log it. The answer is 0.0.0.
            answer = r"int \1(int part, int *value) { return *value = 0; }"
            source = re.sub(r"long (cudnnGetProperty)\(void\).*", answer, source)
        versions = defaultdict(list)
        for name, version in symbols.items():
            versions[version].append(f"{name};")
        script = "".join(f"{v} {{ global: {' '.join(names)} }};\n" for v, names in versions.items() if v)
        (folder / f"{soname}.map").write_text(script)
        _compile(folder, soname, source, [f"-Wl,--version-script={soname}.map"] if script else [], processes)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(make, wanted, wanted.values()))


def missing_libraries(site: Path, kind: re.Pattern[str] = _CUDA_LIBRARY) -> Wanted:
    libraries = [
        Path(parent, name)
        for parent, _, names in os.walk(site)
        for name in names
        if name.endswith(".so") or ".so." in name
    ]
    present = {path.name for path in libraries}
    wanted: Wanted = {}
    loose: set[str] = set()
    for path in libraries:
        for soname, name, version in _imports(path, present, kind):
            if soname:
                wanted.setdefault(soname, {}).update({name: version} if name else {})
            else:
                loose.add(name)
    # A symbol with no version does not say which library it is from, but CUDA's names do.
    for soname, symbols in wanted.items():
        stem = re.sub(r"^lib|(_\w+)?\.so.*", "", soname).lower().replace("nvtoolsext", "nvtx")
        for name in sorted(loose):
            if name.lower().lstrip("_").startswith("cuda" if stem == "cudart" else stem):
                symbols.setdefault(name, "")
    return wanted


def _imports(path: Path, present: set[str], kind: re.Pattern[str]) -> Iterator[tuple[str, str, str]]:
    """(soname, symbol, version) for what a library takes from missing ones of this kind; "" where unknown."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        status = path.stat()
        identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
        if identity in _NEEDED and not any(map(kind.match, _NEEDED[identity])):
            return
        with path.open("rb") as stream:
            sections = {section["sh_type"]: section for section in ELFFile(stream).iter_sections()}
            needed = [tag.needed for tag in sections["SHT_DYNAMIC"].iter_tags("DT_NEEDED")]
            _NEEDED[identity] = needed
            missing = {name for name in needed if kind.match(name) and name not in present}
            yield from ((soname, "", "") for soname in sorted(missing))
            if missing:
                yield from (entry for entry in _undefined(sections) if entry[0] in ("", *missing))
    except (ELFError, KeyError, OSError):
        return


def _undefined(sections: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    table, origins = sections["SHT_DYNSYM"], {}
    if "SHT_GNU_verneed" in sections:
        for library, versions in sections["SHT_GNU_verneed"].iter_versions():
            origins.update({version["vna_other"]: (library.name, version.name) for version in versions})
    numbers = sections["SHT_GNU_versym"].data() if origins else b""
    # Unpacked here: pyelftools takes seconds over torch's hundreds of thousands of symbols.
    for index, (offset, section) in enumerate(struct.iter_unpack("<I2xH16x", table.data())):
        if offset and not section:
            number = int.from_bytes(numbers[2 * index : 2 * index + 2], "little") & 0x7FFF
            soname, version = origins.get(number, ("", ""))
            name = table.stringtable.get_string(offset)
            if name.isidentifier():
                yield soname, name, version


def _on_system(soname: str, processes: Processes) -> bool:
    try:
        processes.run([sys.executable, "-c", f"import ctypes; ctypes.CDLL({soname!r})"], folder=Path("/"))
    except BuildError:
        return False
    return True


def _compile(folder: Path, soname: str, source: str, options: list[str], processes: Processes) -> None:
    (folder / f"{soname}.c").write_text(source)
    flags = ["-shared", "-fPIC", "-w", f"-Wl,-soname,{soname}", "-o", soname, f"{soname}.c", *options]
    processes.run([*_compiler(), *flags], folder=folder)


def _compiler() -> list[str]:
    for command in (shlex.split(os.environ.get("CC", "")), ["cc"], ["gcc"], ["clang"]):
        if command and shutil.which(command[0]):
            return command
    if importlib.util.find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    raise BuildError(
        "Stand-in libraries need a C compiler. Install gcc, run `pip install ziglang`, or use --full-install."
    )
