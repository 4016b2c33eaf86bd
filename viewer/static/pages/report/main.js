// The report of turns. This file is inlined, so it imports nothing.

document.getElementById("save")?.addEventListener("click", () => print());
document.getElementById("back")?.toggleAttribute("hidden", location.pathname !== "/report");

// Shaded text is shown as it was written. Each passage has its rendered form in a template beside it.
const toggle = document.getElementById("markdown");
toggle?.toggleAttribute("hidden", !document.querySelector("template"));
toggle?.addEventListener("click", () => {
  for (const template of document.querySelectorAll("template")) template.replaceWith(template.content);
  toggle.setAttribute("aria-pressed", String(document.body.classList.toggle("rendered")));
});
