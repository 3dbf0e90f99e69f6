"""The council on LangGraph, with SQLite checkpoints written in the background, on aiohttp and uvloop."""

import operator
import uuid
from functools import partial
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from openai import DefaultAioHttpClient
from workload import batches, launch, obey, prompt

CRITICS = ["critic1", "critic2", "critic3"]


class State(TypedDict, total=False):
    question: str
    solution: str
    said: Annotated[list[str], operator.add]


async def main(url: str, folder: str) -> None:
    model = ChatOpenAI(model="mock", base_url=url, api_key="none", http_async_client=DefaultAioHttpClient())

    async def speak(role: str, state: State) -> State:
        text = (await model.ainvoke(prompt(role, state["question"], state.get("solution", "")))).text
        return {"solution": text} if role == "solver" else {"said": [text]}

    graph = StateGraph(State)
    for name in ("ceo", "recruiter", "solver", *CRITICS, "evaluator"):
        graph.add_node(name, partial(speak, name.rstrip("123")))

    async def decided(state: State) -> str:
        return END if "Stop" in state["said"][-1] else "recruiter"

    graph.add_edge(START, "ceo").add_conditional_edges("ceo", decided).add_edge("recruiter", "solver")
    for critic in CRITICS:
        graph.add_edge("solver", critic)
    graph.add_edge(CRITICS, "evaluator").add_edge("evaluator", "ceo")

    async with AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite") as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous = NORMAL")  # As twoheads sets it.
        app = graph.compile(checkpointer=saver)

        async def solve(question: str) -> None:
            thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
            await app.ainvoke({"question": question}, thread, durability="async")

        await obey(partial(batches, solve))


launch(main)
