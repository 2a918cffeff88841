// Clocks, and the buttons that send nothing.
"use strict";

const each = (selector, action) => document.querySelectorAll(selector).forEach(action);
const say = (node, text) => node.textContent !== text && (node.textContent = text);

// Leases end by the relay's clock, whatever this machine's says.
const skew = Date.parse(document.documentElement.dataset.now) - Date.now();
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };

function tick() {
  const now = Date.now() + skew;
  each("time[data-as=ago]", (node) => {
    const seconds = (Date.parse(node.dateTime) - now) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    say(node, unit ? relative.format(Math.round(seconds / size), unit) : "just now");
    node.title ||= new Date(node.dateTime).toLocaleString();
  });
  each("time[data-as=clock]:not([title])", (node) => {
    const time = new Date(node.dateTime);
    const isToday = time.toDateString() === new Date(now).toDateString();
    const day = { month: "short", day: "numeric", ...clock, second: undefined };
    say(node, time.toLocaleString("en", isToday ? clock : day));
    node.title = time.toLocaleString();
  });
  each("time[data-as=countdown]", (node) => {
    const left = Math.max(0, Math.round((Date.parse(node.dateTime) - now) / 1000));
    say(node, `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
    node.parentElement.querySelector("meter").value = left;
  });
}
tick();
setInterval(tick, 1000);
document.addEventListener("htmx:after:swap", tick);

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-dismiss]")) target.parentElement.remove();
  if (target.matches("[data-discard]")) target.form.remove();
  if (!target.matches("[data-copy]")) return;
  const code = target.parentElement.querySelector("code");
  getSelection().selectAllChildren(code); // all that can be done without TLS
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  say(target, copied ? "Copied" : "Selected");
  setTimeout(() => say(target, "Copy"), 2000);
});
