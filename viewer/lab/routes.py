"""The lab's routes. Their modules are slow to import, so each is loaded by its first request, off the event loop."""

from aiohttp import web

from viewer.context import lazy_handler

routes = [
    web.get("/api/claims/turns/{id}", lazy_handler("viewer.lab.claims", "get_turn")),
    web.get("/api/inject/batteries/{id}", lazy_handler("viewer.lab.injection", "get_battery")),
    web.get("/api/inject/tally", lazy_handler("viewer.lab.injection", "get_tally")),
    web.get("/lab/inject/report/{id}", lazy_handler("viewer.lab.injection", "get_report")),
    web.get("/api/scope/diff", lazy_handler("viewer.lab.scope", "get_diff")),
    web.post("/api/scope/path", lazy_handler("viewer.lab.scope", "make_path")),
    web.post("/api/scope/import", lazy_handler("viewer.lab.scope", "import_runs")),
    web.get("/api/scope/{id}", lazy_handler("viewer.lab.scope", "get_run")),
    web.get("/api/scope/{id}/tree", lazy_handler("viewer.lab.scope", "get_tree")),
    web.put("/api/scope/{id}/bookmarks", lazy_handler("viewer.lab.scope", "put_bookmarks")),
    web.get("/api/reflect/templates", lazy_handler("viewer.lab.reflection.routes", "get_templates")),
    web.put("/api/reflect/templates/{name}", lazy_handler("viewer.lab.reflection.routes", "put_template")),
    web.delete("/api/reflect/templates/{name}", lazy_handler("viewer.lab.reflection.routes", "delete_template")),
    web.post("/api/reflect/import", lazy_handler("viewer.lab.reflection.routes", "import_file")),
    web.get("/api/reflect/loops/{id}", lazy_handler("viewer.lab.reflection.report", "get_loop")),
    web.get("/lab/reflect/report/{id}", lazy_handler("viewer.lab.reflection.report", "get_report")),
]
