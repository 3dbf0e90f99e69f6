"""The `webshop` task. Which shop an executor uses is its own setting, and never a message's word."""

import asyncio
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from twoheads.bus.messages import Problem
from twoheads.bus.steps import Menu, Observation, State
from twoheads.errors import TwoheadsError
from twoheads.sources import resolve
from twoheads.tasks.columns import column_name, text
from twoheads.tasks.environments.actions import Action
from twoheads.tasks.environments.environment import Environment
from twoheads.tasks.environments.webshop import pages
from twoheads.tasks.environments.webshop.goals import Goal, Judge
from twoheads.tasks.environments.webshop.local import LocalShop
from twoheads.tasks.environments.webshop.pages import Page, Purchase, Shop
from twoheads.tasks.environments.webshop.products import is_product, read_products
from twoheads.tasks.tables import read_rows
from twoheads.tasks.task import Grade, Item, Row

if TYPE_CHECKING:
    from twoheads.tasks.environments.webshop.remote import RemoteShop


class WebShop(Environment):
    name = "webshop"
    rules = (
        "Buy the product that fits the instruction best. search[words] works on the search page. "
        "click[text] clicks anything shown in brackets: a product's id, an option or a button. "
        "Choose the product's options, then end with click[Buy Now]."
    )
    expansions = 8

    def __init__(self) -> None:
        self.judge: Judge | None = None
        self._shop: LocalShop | None = None
        self._opening = threading.Lock()

    def recognises(self, row: Row) -> bool:
        return is_product(row)

    def expand(self, rows: Sequence[Row], source: Path | None, seed: int) -> Sequence[Row]:
        if not is_product(rows[0]):
            return rows
        self._shop = LocalShop(read_products(rows, source or "The products"))
        self.judge = Judge(self._shop.products, rows, source)
        if not (goals := self.judge.goals(seed)):
            raise TwoheadsError(
                "These products have no instructions. Put WebShop's items_ins file beside them."
            )
        return [{"goal": goal} for goal in goals]

    def read(self, row: Row, id: str, seed: int) -> Item:
        goal = row.get("goal")
        if isinstance(goal, Goal) and self._shop:
            problem = self.pose(id, goal.instruction, products=self._shop.digest)
            return Item(problem, ", ".join((goal.asin, *goal.options)), goal)
        if not (number := text(row, "goal")).isdecimal() or len(number) > 9:
            raise TwoheadsError("it is no product, and has no `goal` number for a WebShop server. Add one.")
        self._server(int(number))
        return Item(self.pose(id, "Follow the shop's instruction.", goal=int(number)))

    async def grade(self, item: Item, answer: str | None) -> Grade:
        try:
            purchase = msgspec.json.decode(answer or "", type=Purchase)
        except msgspec.DecodeError:
            return Grade(False, 0.0)
        if self.judge and item.hidden:
            reward = self.judge.reward(item.hidden, purchase)
        else:
            reward = await self._server(item.problem.data["goal"]).reward(purchase)
        return Grade(reward == 1, reward)

    async def start(self, problem: Problem) -> Observation:
        shop = await self._shop_for(problem)
        shown, _ = await pages.show(shop, Page())
        if "goal" in problem.data:
            shown = f"{await self._server(problem.data['goal']).instruction()}\n{shown}"
        return Observation(shown)

    def menu(self, state: State) -> Menu:
        return pages.menu(msgspec.convert(state, Page))

    async def step(self, problem: Problem, state: State, action: Action) -> Observation:
        shown, page, purchase = await pages.act(
            await self._shop_for(problem), msgspec.convert(state, Page), action
        )
        return Observation(shown, msgspec.to_builtins(page), str(purchase) if purchase else None)

    @cached_property
    def _setting(self) -> str:
        return str(resolve("shop") or "")

    def _server(self, goal: int) -> RemoteShop:
        from twoheads.tasks.environments.webshop.remote import RemoteShop

        if not self._setting.startswith(("http://", "https://")):
            raise TwoheadsError(
                "goals by number need a WebShop server. Set TWOHEADS_SHOP to its http:// URL."
            )
        return RemoteShop(self._setting, int(goal))

    async def _shop_for(self, problem: Problem) -> Shop:
        if "goal" in problem.data:
            return self._server(problem.data["goal"])
        # Reading and indexing a large file would hold up the worker's heartbeats.
        shop = self._shop if self._shop and self._shop.indexed else await asyncio.to_thread(self._open)
        if shop.digest != problem.data["products"]:
            raise TwoheadsError(
                "The executor's shop has other products. Set its TWOHEADS_SHOP to this run's file."
            )
        return shop

    def _open(self) -> LocalShop:
        with self._opening:
            if self._shop is None:
                if not Path(self._setting).is_file():
                    raise TwoheadsError(
                        "The executor has no shop. Set its TWOHEADS_SHOP to the product file."
                    )
                rows = (
                    {column_name(k): v for k, v in row.items()} for _, row in read_rows(Path(self._setting))
                )
                self._shop = LocalShop(read_products(rows, "The executor's shop"))
            self._shop.build_index()
            return self._shop
