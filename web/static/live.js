// The page's stream of updates, and the truth about whether it is live.
"use strict";

(() => {
  const live = document.getElementById("live");
  if (!live) return;
  const SILENCE_MS = 10_000; // the relay sends something every few seconds
  const OPENING_MS = 2000;
  const QUICK_TRIES = 16;
  const RETRY_MS = [0, 250, 500, 1000];
  const COUNT_MS = 20_000;
  const MAX_LINES = 2500;
  const source = new URL(live.dataset.source, location);
  source.searchParams.set("viewer", live.dataset.viewer);
  let [stream, timer, failures] = [null, null, 0];

  function setLive(isLive, banner = "") {
    document.body.dataset.live = isLive;
    for (const id of ["offline", "outdated"]) document.getElementById(id).hidden = id !== banner;
  }

  function disconnect() {
    stream?.close();
    clearTimeout(timer);
  }

  function connect() {
    disconnect();
    if (document.hidden) return setLive(false);
    stream = new EventSource(source);
    stream.onmessage = receive;
    stream.onerror = ({ target }) => retry(target.readyState === EventSource.CLOSED);
    stream.onopen = () => watch(SILENCE_MS);
    stream.addEventListener("reload", reload);
    // After a cut the browser tries each of its idle connections, which are dead too.
    watch(failures > 0 && failures < QUICK_TRIES ? OPENING_MS : SILENCE_MS);
  }

  function watch(patience) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      failures += 1;
      retry(false);
    }, patience);
  }

  // The relay ends a stream when it has to be made anew, so only a second failure gets the banner.
  function retry(wasRefused) {
    disconnect();
    setLive(false, failures ? "offline" : "");
    timer = setTimeout(connect, RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)] * (1 + Math.random()));
    if (wasRefused) reloadIfShutOut();
  }

  // An EventSource does not tell why it was refused.
  async function reloadIfShutOut() {
    const options = { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(SILENCE_MS) };
    const answer = await fetch(source, options).catch(() => null);
    answer?.body?.cancel();
    if (answer?.headers.has("Knoot-Answer") && [401, 403, 404].includes(answer.status)) reload();
  }

  // Not over typed text, nor while the page is being left or a form may say where to go instead.
  let leftAt = 0;
  addEventListener("beforeunload", () => (leftAt = Date.now()));
  function reload() {
    disconnect();
    setLive(false);
    timer = setTimeout(() => {
      if (document.querySelector("[aria-busy]") || Date.now() - leftAt < SILENCE_MS) return reload();
      if (![...document.querySelectorAll("textarea, input")].some(isChanged)) return location.reload();
      setLive(false, "outdated");
    }, 300);
  }

  function receive({ data, lastEventId }) {
    failures = 0;
    watch(SILENCE_MS);
    if (data) steadily(() => keepingEntries(() => apply(data)));
    if (lastEventId) source.searchParams.set("after", lastEventId);
    setLive(true);
  }

  function apply(text) {
    htmx.swap({ text, target: live, sourceElement: live, swap: "none" });
    tick(); // now, since a time as the relay writes it is longer, and may wrap
    trimLog();
    showCount();
  }

  // A tab that is left open would grow without end. What its reader asked for is never dropped.
  let hasPaged = false;
  document.addEventListener("htmx:before:request", ({ target }) => (hasPaged ||= !!target.closest("#log")));
  function trimLog() {
    const [log, older] = ["log", "older-lines"].map((id) => document.getElementById(id));
    const last = older && !hasPaged && log.children.length > MAX_LINES + 100 && log.children[MAX_LINES];
    if (!last?.dataset?.seq || last.getBoundingClientRect().top < 2 * innerHeight) return;
    while (last.nextSibling) last.nextSibling.remove();
    log.insertAdjacentHTML("beforeend", older.innerHTML.replaceAll("before=0", `before=${last.dataset.seq}`));
    htmx.process(log.lastElementChild);
  }

  // How many things need the person is in the tab's title too, for when it is not in front.
  const badge = document.getElementById("badge");
  const title = document.title.slice(badge.textContent && `(${badge.textContent}) `.length);
  const showCount = () => (document.title = badge.textContent ? `(${badge.textContent}) ${title}` : title);
  setInterval(async () => {
    const answer = document.hidden && (await fetch("/app/needs/count").catch(() => null));
    if (!answer?.ok) return;
    badge.textContent = (await answer.json()) || "";
    showCount();
  }, COUNT_MS);

  document.addEventListener("visibilitychange", connect);
  connect();
})();
