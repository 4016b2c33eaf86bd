// The report of turns. This file is inlined, so it imports nothing.

document.getElementById("save")?.addEventListener("click", () => print());
document.getElementById("back")?.toggleAttribute("hidden", location.pathname !== "/report");
