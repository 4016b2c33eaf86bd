// Numbers and dates as the pages word them.

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const seconds = (time) => (time < 90 ? `${time.toFixed(1)} s` : `${Math.round(time / 60)} min`);

export const bytes = (size) => (size < 1e9 ? `${(size / 1e6).toFixed(1)} MB` : `${(size / 1e9).toFixed(2)} GB`);

export const clock = (iso) => new Date(iso).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });

/** The local date, as the `day` filter takes it. */
export const dayOf = (moment) => new Date(moment).toLocaleDateString("sv");

export function dayName(day) {
  const date = new Date(`${day}T12:00`);
  if (day === dayOf(Date.now())) return "Today";
  if (day === dayOf(Date.now() - 86_400_000)) return "Yesterday";
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "short", year });
}

export const dayAndTime = (iso) => `${dayName(dayOf(iso))}, ${clock(iso)}`;

export const metaText = ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
