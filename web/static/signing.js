// This browser's signing key. Bots act only on what a key that their owner vouched for has signed.
// The key cannot be exported, and `core/proofs.py` and `core/vouches.py` say what is signed.
"use strict";

(() => {
  const place = document.getElementById("signing");
  if (!place) return;
  const { team, name } = place.dataset;
  const banner = place.querySelector("div");
  const signs = "signs" in place.dataset;
  const voucher = /^#([\w-]{87})$/.exec(location.hash)?.[1];
  if (voucher) history.replaceState(null, "", location.pathname + location.search);

  const ED25519 = { name: "Ed25519" };
  const PKCS8_HEADER = [48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32];
  const utf8 = (text) => new TextEncoder().encode(text);
  const hex = (bytes) => [...new Uint8Array(bytes)].map((x) => x.toString(16).padStart(2, "0")).join("");
  const fromBase64 = (text) => [...atob(text.replace(/-/g, "+").replace(/_/g, "/"))].map((x) => x.charCodeAt(0));
  const sign = async (key, statement) => hex(await crypto.subtle.sign(ED25519, key, utf8(JSON.stringify(statement))));
  const settled = (request) => new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

  // One for each team, so that what is signed for one means nothing in another.
  async function ownKey() {
    const opening = indexedDB.open("knoot");
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    const database = await settled(opening);
    const fresh = await crypto.subtle.generateKey(ED25519, false, ["sign", "verify"]);
    const keys = database.transaction("keys", "readwrite").objectStore("keys");
    const kept = await settled(keys.get(team));
    if (!kept) await settled(keys.add(fresh, team));
    const { privateKey, publicKey } = kept ?? fresh;
    return { secret: privateKey, key: hex(await crypto.subtle.exportKey("raw", publicKey)) };
  }

  async function oneTimeKey() {
    const pkcs8 = new Uint8Array([...PKCS8_HEADER, ...fromBase64(voucher).slice(0, 32)]);
    const secret = await crypto.subtle.importKey("pkcs8", pkcs8, ED25519, true, ["sign"]);
    return { secret, key: hex(fromBase64((await crypto.subtle.exportKey("jwk", secret)).x)) };
  }

  // The answer says what this browser still needs. A vouch of its own asks for approval.
  async function introduce(own, by = own) {
    const signature = await sign(by.secret, ["knoot vouch 1", by.key, own.key, "browser", "", []]);
    const body = new URLSearchParams({ csrf: document.body.dataset.csrf, by: by.key, key: own.key, signature });
    const answer = await fetch("/app/browser", { method: "POST", body, headers: { "HX-Request": "true" } });
    const text = await answer.text();
    if (answer.ok && signs) steadily(() => (banner.innerHTML = text));
  }

  const ready = (async () => {
    if (!voucher && !signs) return null;
    const own = await ownKey();
    await introduce(own, voucher ? await oneTimeKey() : own).catch(() => {});
    return own;
  })().catch(() => {
    place.lastElementChild.hidden = !signs;
    return null;
  });
  ready.then(() => (place.dataset.ready = "true"));

  // As `clean`, `one_line` and `tidy_body` in `core`, so that the log has the very text that was signed.
  const ESCAPE = /\x1b(?:\[[0-?]*[ -\/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;
  const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb\p{Cs}\u{e0000}-\u{e007f}]/gu;
  const LINE_END = /\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/g;
  const clean = (text) => text.replace(ESCAPE, "").replace(CONTROL, "");
  const message = (text) => clean(text).trim();
  const oneLine = (text) => message(text.replace(LINE_END, " ")).replace(/\s+/g, " ");
  const tidyBody = (text) => clean(text.replace(LINE_END, "\n")).replace(/^\n+/, "").trimEnd();
  const typed = (field, tidy) => (field.value = tidy(field.value));

  const taskText = (title, body) => (body ? `${title}\n${body}` : title);
  const typedTask = (x) => taskText(typed(x.title, oneLine), typed(x.body, tidyBody));
  const shownTask = (x) => {
    const shown = (part) => x.task.closest(".task").querySelector(`[data-${part}]`)?.textContent;
    return taskText(shown("title"), shown("body"));
  };
  const workText = ({ branch, commit, summary }) => `${branch}\n${commit}\n${summary}`;

  // The question that a message in its thread would answer. The relay tells whether it names another.
  // It is one of those that were shown when the typing began, whatever has come or gone since.
  const questions = () => [...document.querySelectorAll("#awaited [data-question]")].map((x) => ({ ...x.dataset }));
  let before = null;
  document.getElementById("message-box")?.addEventListener("input", ({ target }) => {
    before = target.value ? (before ?? questions()) : null;
  });
  for (const type of ["reset", "refused"]) {
    document.getElementById("message-box")?.addEventListener(type, () => (before = null));
  }
  const awaited = (text) => {
    const shown = before ?? questions();
    const names = text.toLowerCase().match(/(?<=@|^)[\p{L}\p{N}_]+(?:[.-][\p{L}\p{N}_]+)*/gu) ?? [];
    return (shown.findLast((x) => names.includes(x.asker.toLowerCase())) ?? shown.at(-1))?.question ?? "";
  };

  // By the end of a form's address, as `daemon/trust/signer.py` has them. Each is a deed, its text,
  // its thread, and what it is about.
  const DEEDS = {
    say: (x, button) => [["say", typed(x.text, message), x.thread.value, button?.name === "subthread" ? "" : awaited(x.text.value)]],
    reply: (x) => [["reply", typed(x.text, message), "", x.question.value]],
    tasks: (x) => [["task", typedTask(x), "", typed(x.task, message)]],
    edit: (x) => [["task", typedTask(x), "", x.task.value]],
    assign: (x) => [["task", shownTask(x), "", x.task.value]],
    done: (x) => [["done", workText({ branch: "", commit: "", summary: typed(x.note, tidyBody) }), "", x.task.value]],
    accept: (x) => (x.work.value ? [["done", workText(JSON.parse(x.work.value)), "", x.task.value]] : []),
    retry: (x) => [
      ["pass", shownTask(x), "", x.task.value],
      ...(x.note && typed(x.note, tidyBody) ? [["feedback", x.note.value, "", x.task.value]] : []),
    ],
  };

  async function proofOf([deed, text, thread, about], own, repo) {
    const digest = hex(await crypto.subtle.digest("SHA-256", utf8(text)));
    const [id, at] = [hex(crypto.getRandomValues(new Uint8Array(12))), Math.round(Date.now() / 1000)];
    const proof = { deed, digest, id, at, name, is_person: true, thread, about, chain: [], signer: own.key };
    return { ...proof, signature: await sign(own.secret, ["knoot proof 1", repo, ...Object.values(proof)]) };
  }

  signerOf = (form, button) => {
    const [, repo, verb] = /^\/app\/repos\/([^/]+)\/(?:.*\/)?([\w-]+)$/.exec(form.getAttribute("action")) ?? [];
    const deeds = (signs && DEEDS[verb]?.(form.elements, button)) || [];
    return async () => {
      const own = deeds.length && (await ready);
      if (!own) return [];
      if (banner.children.length) introduce(own).catch(() => {});
      return Promise.all(deeds.map(async (deed) => JSON.stringify(await proofOf(deed, own, repo))));
    };
  };
})();
