"""The same HTTP calls and nothing else: the floor."""

from functools import partial

import aiohttp
from workload import batches, council, launch, obey


async def main(url: str) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def ask(_: str, prompt: str) -> str:
            body = {"model": "mock", "messages": [{"role": "user", "content": prompt}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                return (await response.json())["choices"][0]["message"]["content"]

        await obey(partial(batches, partial(council, ask)))


launch(main)
