// Numbers, times and names as a person reads them.

export const count = (number) => number.toLocaleString("en");

export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

export const capitalized = (word) => word.charAt(0).toUpperCase() + word.slice(1);

export const baseName = (path) => path?.split("/").findLast(Boolean) ?? "";

/** As much of the end of a path as tells it from the `others`. */
export function shortPath(path, others) {
  const end = (each, size) => each.split("/").slice(-size).join("/");
  let size = 1;
  while (others.some((other) => other !== path && end(other, size) === end(path, size))) size++;
  return end(path, size);
}

export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** One word for how a Delivery stands. */
export const standing = (row) =>
  row.is_cancelling ? "cancelling" : row.has_conflict ? "not published" : row.paused ? "paused" : row.status;

/** A script's "model" is a path, of which the name is enough. */
export const agent = (provider, model) => `${provider}:${provider === "script" ? baseName(model) : model}`;

export const uncoloured = (text) => text.replace(/\x1b\[[0-9;]*[mK]/g, "");

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor(whole / 3600) % 24}h`;
}

export function relative(at, now) {
  const seconds = (Date.parse(at) - now) / 1000;
  const size = Math.abs(seconds);
  if (size < 60) return seconds > 5 ? "within a minute" : "just now";
  const [unit, name] = size < 3600 ? [60, "min"] : size < 2 * 86400 ? [3600, "h"] : [86400, "d"];
  const span = `${Math.floor(size / unit)} ${name}`;
  // A deadline that is 119 minutes away must not read as one hour.
  const minutes = name === "h" && size < 10 * 3600 && Math.floor(size / 60) % 60;
  return seconds > 0 ? `in ${span}${minutes ? ` ${minutes} min` : ""}` : `${span} ago`;
}

/** Why a step is paused, and until when. */
export function pause({ reason, until }) {
  const at = new Date(until);
  const day = at.toDateString() === new Date().toDateString() ? "" : `${at.toLocaleDateString()} `;
  return `${reason === "outage" ? "an outage" : "a usage limit"} until ${day}${at.toTimeString().slice(0, 8)}`;
}

// Both as the terminal writes them.
export const dollars = (cost) => `$${cost >= 0.1 ? cost.toFixed(2) : cost.toFixed(4).replace(/00$/, "")}`;
export const compact = (number) =>
  number >= 999_950 ? `${(number / 1e6).toFixed(2)}M` : number >= 1000 ? `${(number / 1e3).toFixed(1)}k` : number;

/** Empty where nothing was spent. What is unknown is said to be, and never shown as zero. */
export function usage(spent) {
  if (!spent) return "";
  const { tokens = 0, cost = 0 } = spent;
  if (tokens === 0 && cost === 0) return "";
  const money = cost === null ? "cost unknown" : dollars(cost);
  return `${tokens === null ? "tokens unknown" : `${compact(tokens)} tokens`} · ${money}`;
}
