"""What a buyer is sent for, and WebShop's reward for what it bought. Only the submitter holds these."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import msgspec
from msgspec import Struct

from twoheads.errors import TwoheadsError
from twoheads.tasks.columns import Row, listed, text
from twoheads.tasks.environments.webshop.pages import Purchase
from twoheads.tasks.environments.webshop.products import Product, words

MATCH = 85
CAPS = range(10, 1000, 10)


class Goal(Struct, frozen=True):
    asin: str
    instruction: str
    attributes: list[str]
    options: list[str]
    cap: float | None
    seed: int


class _Annotation(Struct):
    """An entry of `items_ins_v2.json`."""

    attributes: list[str] = []
    instruction: str | None = None
    instruction_attributes: list[str] | None = None


class _Wish(Struct):
    """An instruction that a person wrote, as in `items_human_ins.json`."""

    instruction: str
    instruction_attributes: list[str]
    instruction_options: list[str] = []


class Judge:
    """Reads the goals and the products' hidden attributes from their rows, and from the files beside them."""

    def __init__(self, products: dict[str, Product], rows: Sequence[Row], source: Path | None) -> None:
        self.products = products
        self._notes = _beside(source, "items_ins*.json", _Annotation)
        self._wishes = _beside(source, "items_human_ins*.json", list[_Wish])
        self.attributes = {asin: note.attributes for asin, note in self._notes.items()}
        for row in rows:
            asin = text(row, "asin")
            if "attributes" in row:
                self.attributes[asin] = listed(row, "attributes")
            if row.get("instructions"):
                try:
                    self._wishes[asin] = msgspec.convert(row["instructions"], list[_Wish])
                except msgspec.ValidationError as error:
                    raise TwoheadsError(f"The instructions of {asin}: {error}. Mend them.") from error

    def goals(self, seed: int) -> list[Goal]:
        goals = [goal for product in self.products.values() for goal in self._goals_for(product, seed)]
        Random(seed).shuffle(goals)
        return goals

    def reward(self, goal: Goal, purchase: Purchase) -> float:
        if (bought := self.products.get(purchase.asin)) is None:
            return 0.0
        prose = "\n".join((bought.title, " ".join(bought.bullets), bought.description)).lower()
        own = self.attributes.get(bought.asin, [])
        met = [
            *(attribute in prose or matches(attribute, own) for attribute in goal.attributes),
            *(matches(option, list(purchase.options.values())) for option in goal.options),
            goal.cap is None or price(bought, goal.seed) <= goal.cap,
        ]
        return type_factor(bought, self.products[goal.asin]) * sum(met) / len(met)

    def _goals_for(self, product: Product, seed: int) -> Iterator[Goal]:
        random = Random(f"{seed} goals {product.asin}")
        wishes = list(self._wishes.get(product.asin, []))
        if (note := self._notes.get(product.asin)) and note.instruction:
            chosen = {name: random.choice(values) for name, values in product.options.items()}
            named = ", and ".join(f"{name}: {value}" for name, value in chosen.items())
            instruction = f"{note.instruction} with {named}" if named else note.instruction
            wishes.append(_Wish(instruction, note.instruction_attributes or [], list(chosen.values())))
        caps = [cap for cap in CAPS if cap > price(product, seed)][:4]
        for wish in wishes:
            if wish.instruction_attributes:
                cap = max(random.sample(caps, 2)) if len(caps) > 1 else None
                instruction = wish.instruction.strip(". ")
                instruction += f", and price lower than {cap:.2f} dollars" if cap else ""
                yield Goal(
                    product.asin,
                    instruction,
                    wish.instruction_attributes,
                    wish.instruction_options,
                    cap,
                    seed,
                )


def price(product: Product, seed: int) -> float:
    return Random(f"{seed} price {product.asin}").uniform(product.prices[0], product.prices[-1])


def matches(wanted: str, given: Sequence[str]) -> bool:
    from rapidfuzz import fuzz, utils

    ratios = (fuzz.token_set_ratio(wanted, each, processor=utils.default_process) for each in given)
    return any(round(ratio) > MATCH for ratio in ratios)


def type_factor(bought: Product, target: Product) -> float:
    """Whether it is the right kind of thing. Words of letters stand in for WebShop's tagged nouns."""
    nouns = [word for word in words(target.title) if word.isalpha() and len(word) > 1]
    shared = len(set(nouns) & set(words(bought.title))) / len(nouns) if nouns else 0.2
    if shared < 0.1:
        return 0.1 if shared else 0.0
    alike = bought.query == target.query or len(set(bought.categories) & set(target.categories)) >= 2
    return 1.0 if alike or shared > 0.2 else 0.5


def _beside[T](source: Path | None, pattern: str, entry: type[T]) -> dict[str, T]:
    found: dict[str, T] = {}
    table: Any = dict
    for path in sorted(source.parent.glob(pattern)) if source else ():
        try:
            found |= msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=table[str, entry])
        except (OSError, UnicodeError, msgspec.DecodeError, RecursionError) as error:
            raise TwoheadsError(f"Cannot read {path}: {error}. Mend it, or move it away.") from error
    return found
