"""Which of the user's environment variables uv and git get."""

from __future__ import annotations

import os
import re

#: They say how to reach an index or a Python. Any other of uv's could change what is resolved, and uv
#: adds some with most releases. Those that name indexes are read into `Sources`.
_KEPT_FOR_UV = re.compile(
    r"""UV_(
        \w+_(USERNAME|PASSWORD|TOKEN|API_KEY|ENDPOINT_URL|MIRROR|MIRROR_URL|TIMEOUT) | API_KEY
        | CREDENTIALS_DIR | KEYRING_PROVIDER | INSECURE_HOST | NATIVE_TLS | SYSTEM_CERTS | HTTP_RETRIES
        | OFFLINE | CONCURRENT_\w+ | STACK_SIZE | GIT_LFS | NO_GITHUB_FAST_PATH | LIBC
        | CUDA_DRIVER_VERSION | AMD_GPU_ARCHITECTURE | CONFIG_FILE | NO_CONFIG | NO_SYSTEM_CONFIG
        | PYTHON_(INSTALL_DIR|CACHE_DIR|DOWNLOADS|DOWNLOADS_JSON_URL)
    )""",
    re.X,
)
#: They point git at another repository, as in a hook, or change what a path or a revision means. Other
#: names stay, since credential helpers read whatever a CI system chose.
_DROPPED_FOR_GIT = re.compile(
    r"""GIT_(
        DIR | WORK_TREE | IMPLICIT_WORK_TREE | COMMON_DIR | INDEX_FILE | PREFIX | NAMESPACE | CONFIG
        | OBJECT_DIRECTORY | ALTERNATE_OBJECT_DIRECTORIES | QUARANTINE_PATH | CEILING_DIRECTORIES
        | GRAFT_FILE | SHALLOW_FILE | REPLACE_REF_BASE | ATTR_SOURCE | \w+_PATHSPECS | EXTERNAL_DIFF
        | DIFF_OPTS | TRACE\w*
    )""",
    re.X,
)


def tool_variables() -> dict[str, str]:
    """The variables for uv and for git. uv runs git too, so both get the same."""

    def is_kept(name: str) -> bool:
        if name.startswith("UV_"):
            return bool(_KEPT_FOR_UV.fullmatch(name))
        return name not in ("VIRTUAL_ENV", "PYTHONPATH") and not _DROPPED_FOR_GIT.fullmatch(name)

    return {name: value for name, value in os.environ.items() if is_kept(name)}
