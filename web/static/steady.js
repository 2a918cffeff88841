// Changing a page under someone who is using it. `steadily` makes a change so that the row at the
// pointer stays there, and typed text, chosen options and the focus survive.
"use strict";

const idOf = (node) => node.getAttribute("id"); // a form's `id` may be its field of that name
htmx.config.morphIgnore.push("tabindex", "open", "style", "aria-busy");

// The row at the pointer

const steadily = (() => {
  const HANDLE = ".gap, form, li:not(#said li), tr, section, .card";
  const AIMING_MS = 10_000; // a pointer that rests longer, on nothing to press, is only parked
  const TAP_MS = 2000;
  const main = document.getElementById("main");
  let pointer = null;
  let typedAt = 0;
  let newcomer = null; // a control that has come under the pointer in spite of all this
  let spaced = null; // the card that was pushed down where the page could not scroll up
  for (const type of ["pointermove", "pointerdown"]) {
    document.addEventListener(type, ({ clientX: x, clientY: y, pointerType }) => {
      const distance = pointer ? Math.hypot(pointer.x - x, pointer.y - y) : Infinity;
      if (distance) newcomer = null;
      if (distance || type === "pointerdown") pointer = { x, y, at: Date.now(), hovers: pointerType !== "touch" };
    });
  }
  document.documentElement.addEventListener("mouseleave", () => (pointer = null));
  document.addEventListener("keydown", () => (typedAt = Date.now()));
  document.addEventListener("click", (event) => {
    if (!event.detail || !newcomer?.contains(event.target)) return;
    event.preventDefault();
    newcomer = null;
    sayFailure("The page changed under the pointer, so nothing was pressed. Look, and press again.");
  }, true);
  const atPointer = () => pointer && document.elementFromPoint(pointer.x, pointer.y);
  const controlAtPointer = () => atPointer()?.closest("form[method=post] button");

  function rowInUse() {
    const node = typedAt > pointer?.at ? null : atPointer();
    const row = node?.closest(HANDLE);
    const canPress = row?.matches(".gap, form, :is(li, tr):has(form)") || node?.closest("a, button");
    const rested = Date.now() - pointer?.at;
    const isAimedAt = pointer?.hovers ? canPress || rested < AIMING_MS : rested < TAP_MS;
    if (main.contains(row) && isAimedAt) return { row, isAimedAt };
    const focused = document.activeElement?.closest(HANDLE);
    const { top, bottom } = focused?.getBoundingClientRect() ?? {};
    return main.contains(focused) && bottom > 0 && top < innerHeight ? { row: focused } : {};
  }

  // Where a row is, and where each thing around it is, in case that goes too.
  function placesOf(row) {
    const places = [];
    for (let node = row; node !== main; node = node.parentElement) {
      const siblings = [...node.parentElement.children];
      const [above, below] = [siblings.slice(0, siblings.indexOf(node)), siblings.slice(siblings.indexOf(node) + 1)];
      places.push({ node, above, below, parent: node.parentElement, box: node.getBoundingClientRect() });
    }
    return places;
  }

  // It has gone, or gone so far along its list that to follow it would lose the reader's place.
  function hasLeft({ node, above, below, parent }) {
    if (!parent.isConnected) return false; // which is its parent's doing
    if (node.parentElement !== parent) return true;
    const index = new Map([...parent.children].map((x, n) => [x, n]));
    const passed = [...above.filter((x) => index.get(x) > index.get(node)), ...below.filter((x) => index.get(x) < index.get(node))];
    const hasNeighbour = above.at(-1) === node.previousElementSibling || below[0] === node.nextElementSibling;
    return passed.length > 1 && !hasNeighbour; // with one, it is the others that have moved
  }

  // An empty space stands in for it, so that the next does not slide into its place.
  function gapFor({ node, above, parent, box }) {
    const gap = document.createElement(node.matches("li, tr") ? node.tagName : "div");
    gap.className = "gap";
    gap.ariaHidden = "true";
    Object.assign(gap.style, { height: `${box.height}px`, width: `${box.width}px` });
    const before = above.findLast((x) => x.parentElement === parent);
    if (before) before.after(gap);
    else parent.prepend(gap);
    // In a line of buttons, others may have come on either side.
    while (gap.getBoundingClientRect().left < box.left - 1 && gap.nextElementSibling) gap.nextElementSibling.after(gap);
    return gap;
  }

  function holdAt(row, top) {
    const drift = () => Math.round(row.getBoundingClientRect().top - top);
    if (drift()) scrollBy({ top: drift(), behavior: "instant" });
    if (drift() > 0) {
      main.style.minHeight = `${Math.max(main.offsetHeight, innerHeight) + drift()}px`;
      scrollBy({ top: drift(), behavior: "instant" });
    } else if (drift() < 0) {
      spaced = row.closest(".card, .secret") ?? row;
      spaced.style.marginTop = `${-drift()}px`;
    }
  }

  function steadily(change) {
    const { row, isAimedAt } = rowInUse();
    const [places, control] = [row ? placesOf(row) : [], controlAtPointer()];
    const controlTop = control?.getBoundingClientRect().top; // its form may grow above it
    document.querySelectorAll(".gap").forEach((gap) => gap.remove());
    if (spaced) spaced.style.marginTop = "";
    spaced = null;
    change();
    main.style.minHeight = "";
    const left = places.findLast(hasLeft);
    if (left && isAimedAt) holdAt(gapFor(left), left.box.top);
    else if (isAimedAt && control?.isConnected) holdAt(control, controlTop);
    else if (row?.isConnected) holdAt(row, places[0].box.top);
    if (controlAtPointer() !== control) newcomer = controlAtPointer();
  }

  // What was put in to hold a row goes once the pointer has settled somewhere else.
  setInterval(() => {
    const isHolding = spaced || main.style.minHeight || document.querySelector(".gap");
    if (isHolding && !(Date.now() - pointer?.at < 500)) steadily(() => {});
  }, 1000);
  return steadily;
})();

// Typed text and chosen options

const defaultOf = (select) => Math.max(0, [...select.options].findIndex((x) => x.defaultSelected));
const showsDefault = (select) => select.selectedIndex === defaultOf(select);
const isChanged = (() => {
  const chosen = new WeakMap(); // by select. It is noted, since an update can change the default
  document.addEventListener("input", ({ target }) => target.options && chosen.set(target, !showsDefault(target)));
  document.addEventListener("reset", ({ target }) => [...target.elements].forEach((x) => chosen.delete(x)));
  return (field) => {
    if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
    return field.matches("textarea, input") ? field.value !== field.defaultValue : !!chosen.get(field);
  };
})();

// An option that has gone is put back, so that the relay refuses it and nobody gets its neighbour.
function keepingEntries(change) {
  const fields = [...document.querySelectorAll("select, textarea, input:not([type=checkbox], [type=radio])")];
  const entries = fields.map((x) => isChanged(x) && [x.value, x.selectedOptions?.[0]?.text]);
  change();
  fields.forEach((field, n) => {
    const [value, text] = entries[n] || [];
    if (entries[n]) {
      if (field.options && ![...field.options].some((x) => x.value === value)) field.add(new Option(text, value));
      if (field.value !== value) field.value = value;
    } else if (field.options && !showsDefault(field)) {
      field.selectedIndex = defaultOf(field);
    }
  });
}

// A live update never removes a form that is in use. What the update lacks of it is put in before
// it is applied, marked `data-kept`, and goes once it is not in use.
(() => {
  const isInUse = (form) => {
    const hasEntries = [...form.elements].some(isChanged);
    return hasEntries || (!!form.querySelector(":is(input, textarea):focus") && !form.ariaBusy && !hasSucceeded(form));
  };
  const formsIn = (node) => [node, ...node.querySelectorAll("form[id]")].filter((x) => x.matches("form[id]"));

  function keep(form, region, update) {
    const updated = (node) => {
      if (node === region) return update;
      if (idOf(node)) return update.querySelector(`#${CSS.escape(idOf(node))}`);
      const isAlike = (x) => !idOf(x) && x.tagName === node.tagName && x.className === node.className;
      return [...(updated(node.parentElement)?.children ?? [])].find(isAlike);
    };
    if (updated(form)) return;
    let row = form;
    while (!updated(row.parentElement)) row = row.parentElement;
    const copy = row.cloneNode(true);
    for (const other of copy.querySelectorAll("li[id], section[id], form[id]")) {
      if (!formsIn(document.getElementById(idOf(other))).some(isInUse)) other.remove();
    }
    for (const node of [copy, ...copy.querySelectorAll("li[id], section[id], form[id]")]) node.dataset.kept = "";
    const parent = updated(row.parentElement);
    let above = row.previousElementSibling;
    while (above && updated(above)?.parentNode !== parent) above = above.previousElementSibling;
    if (above) updated(above).after(copy);
    else parent.prepend(copy);
  }

  document.addEventListener("htmx:before:swap", ({ target, detail: { tasks } }) => {
    for (const task of target.id === "live" ? tasks : []) {
      const region = typeof task.target === "string" ? document.querySelector(task.target) : task.target;
      if (!region || (task.swapSpec.style ?? task.swapSpec) !== "innerMorph") continue;
      for (const form of formsIn(region).filter(isInUse)) keep(form, region, task.fragment);
    }
  });
  setInterval(() => {
    const unused = [...document.querySelectorAll("[data-kept]")].filter((x) => !formsIn(x).some(isInUse));
    if (unused.length) steadily(() => unused.forEach((node) => node.remove()));
  }, 500);
})();

// When the focused control goes, the focus moves to its row, or to what took that row's place.
// Never to another button, which a second Enter would press.
(() => {
  const ROW = "li:not(.gap), section, main";
  let focused = null;
  let rows = [];
  document.addEventListener("pointerdown", ({ target }) => target.closest("dialog") || (focused = null));
  document.addEventListener("focusin", ({ target }) => {
    if (target.closest("dialog")) return;
    target.removeAttribute("autofocus"); // or htmx would go back there at each live update
    focused = target;
    rows = [];
    for (let row = target.closest(ROW); row; row = row.parentElement.closest(ROW)) {
      rows.push({ row, above: row.previousElementSibling });
    }
  });
  const successorOf = ({ row, above }) => {
    if (row.isConnected) return row;
    if (!above?.isConnected || !above.matches(ROW)) return null;
    return [above.nextElementSibling, above.nextElementSibling?.nextElementSibling].find((x) => x?.matches(ROW)) ?? above;
  };
  new MutationObserver((changes) => {
    if (!focused || document.activeElement !== document.body) return;
    // Some browsers take the focus from a row that an update has only moved.
    const isMoved = changes.some(({ addedNodes }) => [...addedNodes].some((node) => node.contains(focused)));
    if (focused.isConnected) return isMoved && focused.focus({ preventScroll: true });
    const successor = rows.map(successorOf).find(Boolean) ?? document.getElementById("main");
    successor.setAttribute("tabindex", "-1");
    successor.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
})();
