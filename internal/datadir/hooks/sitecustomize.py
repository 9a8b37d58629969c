# ruff: noqa: ANN401, PTH120
"""Written by safe4, and loaded through PYTHONPATH.

httpx drops the proxy variables once it is given a transport, and the x402 SDK always gives one.
This makes the transport obey them. Without it, payments would go round the firewall.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # importing typing would slow the start of every program
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def obey_proxy_variables(httpx: ModuleType, transport: Any, sending: str) -> None:
    """Give each transport that names no proxy a twin that does, and send requests through that."""
    from urllib.request import getproxies, proxy_bypass

    init, send = transport.__init__, getattr(transport, sending)

    def remember(self: Any, *args: object, **options: object) -> None:
        init(self, *args, **options)
        chosen = options.get("proxy") or options.get("uds") or not options.get("trust_env", True)
        self.safe4_made_with, self.safe4_twins = None if chosen else (args, options), {}

    def route(self: Any, request: Any) -> object:
        proxy = self.safe4_made_with and getproxies().get(request.url.scheme)
        if not proxy or proxy_bypass(request.url.host):
            return send(self, request)
        if proxy not in self.safe4_twins:
            args, options = self.safe4_made_with
            self.safe4_twins[proxy] = transport(*args, **{**options, "proxy": httpx.Proxy(proxy)})
        return send(self.safe4_twins[proxy], request)

    transport.__init__ = remember
    setattr(transport, sending, route)


def hook_transports(httpx: ModuleType) -> None:
    """Route both kinds of transport, and close their twins with them."""
    blocking, awaited = httpx.HTTPTransport, httpx.AsyncHTTPTransport
    obey_proxy_variables(httpx, blocking, "handle_request")
    obey_proxy_variables(httpx, awaited, "handle_async_request")
    close, aclose = blocking.close, awaited.aclose

    def close_all(self: Any, *_exception: object) -> None:
        for each in (*self.safe4_twins.values(), self):
            close(each)

    async def aclose_all(self: Any, *_exception: object) -> None:
        for each in (*self.safe4_twins.values(), self):
            await aclose(each)

    blocking.close = blocking.__exit__ = close_all
    awaited.aclose = awaited.__aexit__ = aclose_all


class HTTPXFinder:
    """Wait for the program to import httpx, so that no other pays for it."""

    def find_spec(self, name: str, *rest: Any) -> ModuleSpec | None:
        if name != "httpx":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, *rest) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_obey(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == "httpx":
                    hook_transports(module)

            spec.loader.exec_module = execute_and_obey  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    """Run the module of this name that Python would otherwise have found."""
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, HTTPXFinder())
run_hidden_sitecustomize()
