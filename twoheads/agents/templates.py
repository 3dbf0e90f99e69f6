"""Prompt templates. A file of the same name in the user's folder replaces the built-in one."""

import logging
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from twoheads.bus.subjects import digest
from twoheads.errors import TwoheadsError

logger = logging.getLogger(__name__)

BUILT_IN = Path(__file__).parent / "prompts"


def _environment(*folders: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, BUILT_IN], encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


_built_in = cache(_environment)  # A user's folder is read anew for each run.


class Templates:
    def __init__(self, folder: str | None) -> None:
        own = self._own = sorted(Path(folder).glob("*.j2")) if folder else []
        if folder and not own:
            raise TwoheadsError(f"--prompts {folder} holds no .j2 file. The built-in ones are in {BUILT_IN}.")
        self._template = cache(partial(_compile, _environment(folder) if folder else _built_in()))
        for path in own:
            try:
                self._template(path.stem)
            except jinja2.TemplateSyntaxError as error:
                raise TwoheadsError(f"{error.filename}, line {error.lineno}: {error.message}") from error
            except UnicodeError as error:
                raise TwoheadsError(f"{path} is not UTF-8. Save it as that.") from error
        self.digest = (
            digest(b"".join(path.name.encode() + path.read_bytes() for path in own)) if own else None
        )
        self.system = self.render("system")

    def warn_of_strays(self) -> None:
        """Where no role of the user's own could use it, a template of a new name is most likely a typo."""
        known = sorted(path.name for path in BUILT_IN.glob("*.j2"))
        for path in self._own:
            if path.name not in known and not any(
                path.name.encode() in each.read_bytes() for each in self._own
            ):
                logger.warning("%s replaces no template. There are: %s.", path, ", ".join(known))

    def render(self, name: str, **values: Any) -> str:
        try:
            return self._template(name).render(values).strip()
        except jinja2.TemplateNotFound as error:
            raise TwoheadsError(
                f"There is no template {error.name}. Put it in the --prompts folder."
            ) from None
        except jinja2.TemplateError as error:
            raise TwoheadsError(f"The template {name}.j2 failed: {error}.") from error


def _compile(environment: jinja2.Environment, name: str) -> jinja2.Template:
    template = environment.get_template(f"{name}.j2")
    template.globals = dict(template.globals)  # Copying Jinja's ChainMap is half the cost of a rendering.
    return template
