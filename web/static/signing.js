// This browser's signing key. Bots act only on what a key that their owner vouched for has signed.
// The key cannot be exported, and `core/teamwork/proofs.py` and `core/vouches.py` say what is signed.
"use strict";

(() => {
  const place = document.getElementById("signing");
  if (!place) return;
  const { team, name, repo } = place.dataset;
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
    const csrf = place.querySelector("[name=csrf]").value;
    const body = new URLSearchParams({ csrf, by: by.key, key: own.key, signature });
    const answer = await fetch("/app/browser", { method: "POST", body, headers: { "HX-Request": "true" } });
    if (answer.ok && repo) place.querySelector("div").innerHTML = await answer.text();
  }

  const ready = (async () => {
    if (!voucher && !repo) return null;
    const own = await ownKey();
    await introduce(own, voucher ? await oneTimeKey() : own).catch(() => {});
    return own;
  })().catch(() => {
    place.lastElementChild.hidden = !repo;
    return null;
  });
  ready.then(() => (place.dataset.ready = "true"));

  // As the relay would tidy it, or more, so that the log has the very text that was signed.
  const tidy = (text) => text.replace(/\r\n/g, "\n").replace(/(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\u{e0000}-\u{e007f}]/gu, "").trim();
  const typed = (field, shape = (text) => text) => (field.value = shape(tidy(field.value)));
  const shownTitle = (form) => form.closest("li").querySelector("h3").textContent;

  // By the end of a form's address: the deed, its text, its thread, and what it is about.
  const DEEDS = {
    say: ({ elements: x }) => ["say", typed(x.text), x.thread.value, ""],
    reply: ({ elements: x }) => ["reply", typed(x.text), "", x.question.value],
    tasks: ({ elements: x }) => ["task", typed(x.title, (text) => text.replace(/\s+/g, " ")), "", typed(x.task)],
    assign: (form) => ["task", shownTitle(form), "", form.elements.task.value],
    retry: (form) => ["pass", shownTitle(form), "", form.elements.task.value],
  };

  async function proofOf([deed, text, thread, about], own) {
    const digest = hex(await crypto.subtle.digest("SHA-256", utf8(text)));
    const [id, at] = [hex(crypto.getRandomValues(new Uint8Array(12))), Math.round(Date.now() / 1000)];
    const proof = { deed, digest, id, at, name, is_person: true, thread, about, chain: [], signer: own.key };
    return { ...proof, signature: await sign(own.secret, ["knoot proof 1", repo, ...Object.values(proof)]) };
  }

  // Signing takes a moment, so a form is held back and then sent again with its proof.
  let passing = null;
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    const deedOf = repo && DEEDS[form.getAttribute("action").split("/").pop()];
    if (!deedOf || form === passing) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const deed = deedOf(form);
    const own = await ready;
    const field = Object.assign(document.createElement("input"), { type: "hidden", name: "proof" });
    // Also lets this event end, before which a form cannot be sent again.
    field.value = await new Promise((resolve) => setTimeout(resolve, 0, own ? proofOf(deed, own).then(JSON.stringify) : ""));
    form.querySelector("[name=proof]")?.remove();
    form.append(field);
    (passing = form).requestSubmit(event.submitter);
    passing = null;
    if (own && place.querySelector("div").children.length) introduce(own);
  }, true);
})();
