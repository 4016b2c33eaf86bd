"""The lab's pages are served by `viewer.pages`."""

from aiohttp import web

routes = web.RouteTableDef()
