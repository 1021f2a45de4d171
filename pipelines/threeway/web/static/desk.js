// The keyboard, and claims. Every page works without this script.
"use strict";

const RENEW_AFTER = 60_000;
const answer = document.getElementById("answer");
const useKeys = document.getElementById("use-keys");
const rows = [...document.querySelectorAll(".queue tbody a")];

const isText = (element) => element.matches("textarea, select, input:not([type=radio], [type=checkbox])");

function press(control) {
  control.focus();
  if (isText(control)) control.select();
  else control.click();
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Escape" && isText(target)) return target.blur();
  if (key === "Enter") return onEnter(event);
  if (event.ctrlKey || event.metaKey || event.altKey || !useKeys.checked) return;
  if (isText(target) || document.querySelector("dialog[open]")) return;
  const step = { j: 1, k: -1 }[key];
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (step) rows[Math.max(rows.indexOf(target) + step, 0)]?.focus();
  else if (control && !event.repeat) press(control);
  else return;
  event.preventDefault();
}

// In a note, Enter starts a line, and Ctrl-Enter confirms.
function onEnter(event) {
  const isInNote = event.target.matches("#answer textarea");
  if (answer && (event.target === document.body || (isInNote && (event.ctrlKey || event.metaKey)))) {
    event.preventDefault();
    if (!event.repeat) answer.requestSubmit();
  }
}

if (useKeys) {
  useKeys.checked = localStorage.getItem("shortcuts") !== "off";
  useKeys.addEventListener("change", () => localStorage.setItem("shortcuts", useKeys.checked ? "on" : "off"));
  document.addEventListener("keydown", onKey);
  for (const control of document.querySelectorAll("[data-key]")) control.ariaKeyShortcuts = control.dataset.key;
}

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  if (!target.closest("a") && getSelection().isCollapsed) target.closest(".queue tbody tr")?.querySelector("a").click();
});

// A form is sent once: a second `take` would claim an item that nobody then looks at.
for (const form of document.querySelectorAll("form[method=post]")) {
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy === "true") event.preventDefault();
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = "false"), 10_000);
  });
}

let claimedAt = -Infinity;

async function claim() {
  if (performance.now() - claimedAt < RENEW_AFTER) return;
  claimedAt = performance.now();
  const body = new URLSearchParams({ token: answer.elements.token.value });
  const response = await fetch(answer.dataset.claim, { method: "POST", body }).catch(() => null);
  const found = response?.ok ? await response.json() : null;
  const warning = document.getElementById("taken");
  warning.hidden = Boolean(found?.is_yours);
  if (found) warning.textContent = `${found.holder} is working on this item.`;
  else if (response?.status === 409) warning.textContent = "This item has been settled since you opened it.";
  else warning.textContent = "The desk did not confirm your claim on this item. Load the page again.";
}

// Terms count only in an acceptance, which cannot do without those that the spec could not set.
function requireTerms() {
  const accepts = answer.elements.decision.value === "accept";
  for (const term of answer.querySelectorAll(".terms input")) {
    term.required = accepts && "needed" in term.dataset;
    term.disabled = !accepts && answer.elements.decision.value !== "";
  }
}

answer?.addEventListener("input", claim);
answer?.addEventListener("input", requireTerms);

// A screen reader tells of a live region only when it changes.
const notice = document.getElementById("notice");
if (notice) setTimeout(() => notice.replaceChildren(notice.textContent), 300);
if (document.querySelector("[data-reloads]")) setTimeout(() => location.reload(), 2000);
