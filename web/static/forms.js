// How every form is sent: once, after its preview if it has one, and with any failure said and the
// text kept. `console/once.py` and `console/forms.py` are the relay's half.
"use strict";

// `signing.js` sets this. It takes a form as it is sent, and gives a function that makes its proofs.
let signerOf = () => async () => [];

function sayFailure(sentence) {
  const notice = document.getElementById("failure").content.cloneNode(true);
  notice.querySelector("span").textContent = sentence;
  document.getElementById("notices").replaceChildren(notice);
}

const hasSucceeded = (() => {
  const REPEAT_MS = 1500;
  const PATIENCE_MS = 45_000; // the relay may be waiting for a mail server
  const LEAVING_MS = 10_000;
  const UNSURE = "so it is not known whether that was done. Send it again, and it will not be done twice.";
  const NOT_AGAIN = " That was when it was first sent, and it has not been done again.";
  const NOT_YET = " What you have typed since has not been sent.";
  const [main, notices] = ["main", "notices"].map((id) => document.getElementById(id));
  const tokens = new WeakMap(); // by form, until it succeeds
  const succeeded = new WeakMap(); // by form: when, unless it has been edited since
  const random = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const entriesOf = (form) => new Map([...form.elements].filter(isChanged).map((x) => [x, x.value]));
  const parse = (markup) => new DOMParser().parseFromString(markup, "text/html");

  async function post(action, fields, proofs) {
    const body = new URLSearchParams([...fields, ...(await proofs()).map((x) => ["proof", x])]);
    const headers = { "HX-Request": "true" };
    const response = await fetch(action, { method: "POST", body, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    return { response, kind: response.headers.get("Knoot-Answer"), text: await response.text() };
  }

  // The dialog takes the focus, and not its button, which a second Enter would press.
  function agreementTo(markup) {
    const dialog = document.body.appendChild(parse(markup).querySelector("dialog"));
    dialog.showModal();
    dialog.focus();
    return new Promise((resolve) => dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }));
  }

  function show(form, text, remark) {
    notices.replaceChildren();
    const page = parse(text);
    if (page.getElementById("main")) return main.replaceChildren(...page.getElementById("main").childNodes);
    page.querySelector(".notice span")?.append(remark);
    const place = page.querySelector(".notice") ? null : document.getElementById(form.dataset.into);
    steadily(() => (place ?? notices).replaceChildren(...page.body.childNodes));
  }

  // Of what was sent. Returns whether anything has been typed since, which stays.
  function empty(form, sent) {
    const later = [...entriesOf(form)].filter(([field, value]) => value !== sent.get(field));
    if (later.length && form.matches(".editor > form")) return true;
    form.reset();
    for (const [field, value] of later) {
      const isAdded = !field.options && value.startsWith(sent.get(field) ?? "");
      field.value = isAdded ? value.slice(sent.get(field)?.length) : value;
    }
    return later.length > 0;
  }

  function explain({ response, kind, text }) {
    if (!kind) return sayFailure(`The relay did not answer (error ${response.status}), ${UNSURE}`);
    if (response.headers.has("HX-Redirect")) return sayFailure("You are signed out of this team, so nothing was changed. Copy what you typed, and reload the page.");
    const isJson = response.headers.get("Content-Type").includes("json");
    sayFailure(isJson ? JSON.parse(text).error : parse(text).querySelector(".notice span").textContent);
  }

  async function send(form, button) {
    const action = form.getAttribute("action") ?? location.pathname;
    const proofs = signerOf(form, button); // first, since it tidies the text that it signs
    const [fields, entered] = [new FormData(form, button), entriesOf(form)];
    if (!tokens.has(form)) tokens.set(form, random());
    fields.set("once", tokens.get(form));
    fields.set("csrf", document.body.dataset.csrf);

    let answer = await post(action, fields, proofs);
    while (answer.kind === "preview") {
      fields.set("agreed", await agreementTo(answer.text));
      if (!fields.get("agreed")) return;
      answer = await post(action, fields, proofs);
    }
    if (answer.kind === "unknown") tokens.delete(form);
    if (answer.response.status === 409) form.dispatchEvent(new Event("refused"));
    if (answer.kind !== "done") return explain(answer);

    if (answer.response.headers.has("HX-Redirect")) {
      location.assign(answer.response.headers.get("HX-Redirect"));
      return new Promise((resolve) => setTimeout(resolve, LEAVING_MS)); // busy until the next page has come
    }
    tokens.delete(form);
    const hasMore = empty(form, entered);
    const isRepeat = answer.response.headers.has("Knoot-Repeat");
    show(form, answer.text, (isRepeat ? NOT_AGAIN : "") + (hasMore ? NOT_YET : ""));
    if (hasMore) return;
    succeeded.set(form, Date.now());
    if (form.matches(".editor > form")) steadily(() => form.remove());
  }

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post") return;
    event.preventDefault();
    if (form.ariaBusy || Date.now() - succeeded.get(form) < REPEAT_MS) return;
    form.ariaBusy = "true";
    await send(form, event.submitter).catch(() => sayFailure(`The relay did not answer, ${UNSURE}`));
    form.ariaBusy = null;
  });
  document.addEventListener("input", ({ target }) => succeeded.delete(target.form));

  // The second half of a double click, or a key that is held down, may land on another button.
  const isInForm = (target) => target.closest?.("form[method=post], dialog");
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button") && isInForm(event.target)) event.preventDefault();
  }, true);
  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && isInForm(event.target) && !event.target.matches("textarea")) event.preventDefault();
  }, true);

  // For what htmx fetches: older rows, and a task's editor.
  document.addEventListener("htmx:after:request", (event) => {
    const { response: { raw }, text } = event.detail.ctx;
    if (raw.ok) return;
    event.preventDefault();
    if (raw.headers.has("Knoot-Answer")) explain({ response: raw, kind: "refused", text });
    else sayFailure(`The relay did not answer (error ${raw.status}). Try again.`);
  });
  document.addEventListener("htmx:error", () => sayFailure("The relay did not answer. Try again."));

  return (form) => succeeded.has(form);
})();
