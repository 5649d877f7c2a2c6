"""A client that decides nothing, and so shows how fast the API server can take binds.

It lists the nodes and pods, watches the pods, and deals them out to the nodes in turn. It writes
no status and no Event, and shares no code with Gangline.
"""

import asyncio
import sys
from itertools import cycle

import msgspec
import uvloop
from kubernetes_asyncio import client, config

IN_FLIGHT = 32
PAGE_SIZE = 500


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    next_page: str = msgspec.field(name="continue", default="")


class Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""


class Item(msgspec.Struct):
    metadata: Metadata
    spec: Spec


class Page(msgspec.Struct):
    metadata: Metadata
    items: list[Item]


class Event(msgspec.Struct):
    type: str
    object: Item


async def listed(session, url):
    items, query = [], {"limit": PAGE_SIZE}
    while True:
        async with session.get(url, params=query) as reply:
            page = msgspec.json.decode(await reply.read(), type=Page)
        items += page.items
        if not page.metadata.next_page:
            return items, page.metadata.resource_version
        query["continue"] = page.metadata.next_page


async def watch(session, url, version, waiting):
    decoder, rest = msgspec.json.Decoder(Event), b""
    async with session.get(url, params={"watch": "true", "resourceVersion": version}) as reply:
        async for chunk in reply.content.iter_any():
            lines, _, rest = (rest + chunk).rpartition(b"\n")
            for event in decoder.decode_lines(lines):
                if event.type == "ADDED" and not event.object.spec.node_name:
                    waiting.put_nowait(event.object.metadata)


async def bind(session, root, waiting, nodes):
    while pod := await waiting.get():
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"name": next(nodes)}}
        url = f"{root}/namespaces/{pod.namespace}/pods/{pod.name}/binding"
        async with session.post(url, data=msgspec.json.encode(binding)) as reply:
            await reply.read()


async def main(kubeconfig):
    settings = client.Configuration()
    await config.load_kube_config(kubeconfig, client_configuration=settings)
    settings.trust_env = False
    async with client.ApiClient(settings) as api:
        session, root = api.rest_client.pool_manager, f"{settings.host}/api/v1"
        session.headers["Authorization"] = settings.api_key["BearerToken"]
        session.headers["Content-Type"] = "application/json"
        (nodes, _), (pods, version) = await asyncio.gather(
            listed(session, f"{root}/nodes"), listed(session, f"{root}/pods")
        )
        waiting, names = asyncio.Queue(), cycle([node.metadata.name for node in nodes])
        for pod in pods:
            if not pod.spec.node_name:
                waiting.put_nowait(pod.metadata)
        binders = (bind(session, root, waiting, names) for _ in range(IN_FLIGHT))
        await asyncio.gather(watch(session, f"{root}/pods", version, waiting), *binders)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
