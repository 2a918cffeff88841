// Finds the console's forms, for `crawling.py`. This is evaluated in a page, and gives functions.
(() => {
  const TOKENS = ["csrf", "once", "proof", "agreed"];
  const PAGES_OF_A_SHAPE = 12;
  const fieldsOf = (form) => [...form.elements].filter((x) => x.name && !x.matches("button") && !TOKENS.includes(x.name));
  const general = (path) => path.replace(/^(\/app\/repos\/)[^/]+/, "$1{repo}").replace(/\/[0-9a-z_]{32,}$/i, "/{link}");

  // Forms are of one kind if they send the same fields to the same route, from the same place.
  function describe(form, path) {
    const action = form.getAttribute("action") ?? path;
    const names = fieldsOf(form).filter((x) => x.type !== "hidden" || x.value).map((x) => x.name).sort();
    const hidden = fieldsOf(form).filter((x) => x.type === "hidden").map((x) => [x.name, x.value]);
    const place = form.closest(".side") ? "the menu" : general(path);
    return { kind: `${general(action)} (${names.join(", ")}) on ${place}`, action, hidden: Object.fromEntries(hidden) };
  }

  const formsIn = (root) => [...root.querySelectorAll("form[method=post i]")];

  // Every page that links lead to, and every part that a link loads.
  async function crawl(starts) {
    const [found, seen, shapes] = [[], new Set(), new Map()];
    const queue = starts.map((page) => ({ page, opener: "" }));
    for (const { page, opener } of queue) {
      const url = new URL(opener || page, location);
      const shape = `${!opener} ${general(url.pathname)} ${[...url.searchParams.keys()]}`;
      if (seen.has(`${!opener} ${url}`) || shapes.get(shape) >= PAGES_OF_A_SHAPE) continue;
      seen.add(`${!opener} ${url}`);
      shapes.set(shape, (shapes.get(shape) ?? 0) + 1);
      const answer = await fetch(url, { headers: opener ? { "HX-Request": "true" } : {} });
      if (!answer.ok) throw new Error(`${url} answered ${answer.status}`);
      if (!answer.headers.get("Content-Type").includes("html")) continue;
      const root = new DOMParser().parseFromString(await answer.text(), "text/html");
      const at = new URL(opener ? page : answer.url, location);
      const here = at.pathname + at.search;
      found.push(...formsIn(root).map((x) => ({ ...describe(x, at.pathname), page: here, opener, size: controls(x).length })));
      for (const link of root.querySelectorAll("a[href^='/']:not([download])")) {
        queue.push({ page: link.getAttribute("href").split("#")[0], opener: "" });
      }
      for (const link of root.querySelectorAll("[hx-get]")) queue.push({ page: here, opener: link.getAttribute("hx-get") });
    }
    return found;
  }

  // Those of that kind on this page, with as much to fill in, and naming none of `spared`.
  // One that has acted on its object is spent.
  function find([kind, size, spared]) {
    document.querySelectorAll("details").forEach((x) => (x.open = true));
    const isWanted = (x) => x.kind === kind && !Object.values(x.hidden).some((value) => spared.includes(value));
    return formsIn(document).filter((x) => !x.isSpent && isWanted(describe(x, location.pathname)) && controls(x).length === size);
  }

  const entries = (form) => Object.fromEntries(fieldsOf(form).map((x) => [x.name, x.type === "checkbox" ? String(x.checked) : x.value]));

  const controls = (form) => fieldsOf(form).filter((x) => x.type !== "hidden" && !x.readOnly).map((x) => ({
    name: x.name,
    type: x.type,
    value: x.value,
    is_required: x.required,
    label: x.labels[0]?.textContent ?? "",
    options: [...(x.options ?? [])].filter((option) => option.value && !option.selected).map((option) => option.value),
  }));

  return { crawl, find, entries, controls, describe: (form) => describe(form, location.pathname) };
})()
