"""The council on AutoGen's core runtime, on aiohttp and uvloop: in one process, or over gRPC in seven."""

import asyncio
import socket
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

from autogen_core import (
    AgentId,
    MessageContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    message_handler,
    try_get_known_serializers_for_type,
)
from autogen_core.models import UserMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.runtimes.grpc import GrpcWorkerAgentRuntime, GrpcWorkerAgentRuntimeHost
from openai import DefaultAioHttpClient
from workload import ROLES, batches, council, launch, obey

INFO = {
    "vision": False,
    "function_calling": False,
    "json_output": False,
    "structured_output": False,
    "family": "unknown",
}


@dataclass
class Text:
    content: str


class Role(RoutedAgent):
    def __init__(self, model: OpenAIChatCompletionClient) -> None:
        super().__init__("A member of the council")
        self.model = model

    @message_handler
    async def speak(self, message: Text, ctx: MessageContext) -> Text:
        return Text((await self.model.create([UserMessage(content=message.content, source="user")])).content)


async def staff(runtime, url: str, roles: list[str]) -> None:
    model = OpenAIChatCompletionClient(
        model="mock", base_url=url, api_key="none", model_info=INFO, http_client=DefaultAioHttpClient()
    )
    for role in roles:
        await Role.register(runtime, role, lambda: Role(model))


async def join(address: str) -> GrpcWorkerAgentRuntime:
    runtime = GrpcWorkerAgentRuntime(address)
    runtime.add_message_serializer(try_get_known_serializers_for_type(Text))
    await runtime.start()
    return runtime


async def main(url: str, mode: str, address: str = "") -> None:
    if address:  # One of the gRPC runtime's other processes.
        if mode == "host":
            (part := GrpcWorkerAgentRuntimeHost(address)).start()
            await asyncio.sleep(0.5)
        else:
            await staff(part := await join(address), url, [mode])
        print("up", flush=True)
        await part.stop_when_signal()
        return
    if mode == "grpc":
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        for name in ("host", *ROLES):
            subprocess.Popen(
                [sys.executable, __file__, url, name, address], stdout=subprocess.PIPE
            ).stdout.readline()
        runtime = await join(address)
    else:
        await staff(runtime := SingleThreadedAgentRuntime(), url, list(ROLES))
        runtime.start()

    async def ask(role: str, prompt: str) -> str:
        return (await runtime.send_message(Text(prompt), AgentId(role, "default"))).content

    await obey(partial(batches, partial(council, ask)))


launch(main)
