"""Public sets by name. Each is fetched once, from its authors' or its usual home."""

import http.client
import os
import urllib.request
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from twoheads.errors import TwoheadsError

_TEST = "test-00000-of-00001.parquet"
HOMES = {
    "aime2024": "{hub}/HuggingFaceH4/aime_2024/resolve/main/data/train-00000-of-00001.parquet",
    "math500": "{hub}/HuggingFaceH4/MATH-500/resolve/main/test.jsonl",
    "gsm8k": f"{{hub}}/openai/gsm8k/resolve/main/main/{_TEST}",
    "gpqa_diamond": "{hub}/Idavidrein/gpqa/resolve/main/gpqa_diamond.csv",
    "mmlu_pro": f"{{hub}}/TIGER-Lab/MMLU-Pro/resolve/main/data/{_TEST}",
    "humaneval": f"{{hub}}/openai/openai_humaneval/resolve/main/openai_humaneval/{_TEST}",
    "mbpp_sanitized": f"{{hub}}/google-research-datasets/mbpp/resolve/main/sanitized/{_TEST}",
    "commongen": "https://raw.githubusercontent.com/OpenBMB/AgentVerse/"
    "48fa8381563410babce93aeb3d691ae0700f96d1/data/commongen/commongen_hard.jsonl",
}
HUB = "https://huggingface.co"
GATED = ("gpqa_diamond",)


def locate(source: str) -> Path:
    """The file of that name, or else the known set."""
    folder = False
    with suppress(OSError):  # A name that is too long, or in a folder that is closed to us.
        if Path(source).exists() and not (folder := Path(source).is_dir()):
            return Path(source)
    for name, home in HOMES.items():
        if _squeezed(source) == _squeezed(name):
            return _fetch(name, home)
    if folder:
        raise TwoheadsError(f"Cannot read {source}: it is a folder. Name a file in it.")
    raise TwoheadsError(
        f"Cannot read {source}: there is no such file. The known sets are {', '.join(HOMES)}."
    )


def _squeezed(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _fetch(name: str, home: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "twoheads")
    path = cache / f"{name}{Path(home).suffix}"
    if path.exists():
        return path
    hub = (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")
    if not hub.startswith(("http://", "https://")):
        raise TwoheadsError("HF_ENDPOINT is no URL. Start it with https://, or unset it.")
    request = urllib.request.Request(home.format(hub=f"{hub}/datasets"))
    if "{hub}" in home and (token := os.environ.get("HF_TOKEN", "").strip()):
        # The hub redirects to other hosts.
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            content = response.read()
        cache.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=cache, delete=False) as draft:
            draft.write(content)
        return Path(draft.name).replace(path)
    except (OSError, http.client.HTTPException) as error:
        gated = name in GATED and getattr(error, "code", None) in (401, 403)
        hint = " Accept its terms on the hub, and set HF_TOKEN." if gated else ""
        public = home.format(hub=f"{HUB}/datasets")
        raise TwoheadsError(
            f"Cannot fetch {name}: {error}.{hint} You can also download {public}, and give that file."
        ) from error
