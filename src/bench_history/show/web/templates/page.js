"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

// j and k, or the arrow keys, step through the scenarios.
addEventListener("keydown", (event) => {
  const relation = { j: "next", ArrowRight: "next", k: "prev", ArrowLeft: "prev" }[event.key];
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.closest("input, select, .scroll");
  if (relation && !isTaken) document.querySelector(`a[rel=${relation}]`)?.click();
});

// Paper has no folds.
addEventListener("beforeprint", () => {
  const shut = all("details:not([open])");
  shut.forEach((each) => (each.open = true));
  addEventListener("afterprint", () => shut.forEach((each) => (each.open = false)), { once: true });
});

// After Back, a browser would refill a form with what was typed since, which is not what the page shows.
addEventListener("pageshow", () => setTimeout(() => all("form[action]").forEach((each) => each.reset())));

// A report filters itself. The filters live in its address, so that reload and Back keep them.
const controls = all("[data-narrows] [name]");
const ROWS_AT_FIRST = 30;

function narrow() {
  const wanted = new URLSearchParams(location.search);
  const [model, category, change, search] = ["model", "category", "change", "search"].map((name) => wanted.get(name) ?? "");
  controls.forEach((control) => (control.value = wanted.get(control.name) ?? ""));
  for (const each of all("[data-model]")) each.hidden = Boolean(model) && each.dataset.model !== model;
  for (const each of all("[data-only]")) each.hidden = each.dataset.only !== model;
  if (model) all("#heat details:not([hidden]), #flaky details").forEach((each) => (each.open = true));
  document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");

  const count = document.getElementById("count");
  if (!count) return;
  const says = (element) => element?.textContent.toLowerCase().includes(search.toLowerCase());
  const mentions = (row) => says(row.cells[0]) || says(row.lastElementChild) || says(document.getElementById(row.querySelector("a")?.hash.slice(1)));
  const rows = all("#changes tbody tr");
  for (const row of rows) {
    row.hidden ||= (category && row.dataset.category !== category) || (change && row.dataset.change !== change) || !mentions(row);
  }
  const fitting = rows.filter((row) => !row.hidden);
  const isFolded = !wanted.has("all") && fitting.length > ROWS_AT_FIRST;
  fitting.forEach((row, place) => row.classList.toggle("folded", isFolded && place >= ROWS_AT_FIRST));
  document.getElementById("more").hidden = !isFolded;
  const kinds = Object.entries(JSON.parse(count.dataset.totals)[model] ?? {});
  const total = kinds.filter(([kind]) => (change ? kind === change : kind !== "unchanged")).reduce((sum, [, size]) => sum + size, 0);
  const shown = isFolded ? ROWS_AT_FIRST : fitting.length;
  count.textContent = `Showing ${shown.toLocaleString("en")} of ${total.toLocaleString("en")} changes`;
}

function filter(changes, isNewPlace) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  history[isNewPlace ? "pushState" : "replaceState"](null, "", address);
  narrow();
}

if (controls.length) {
  for (const control of controls) {
    control.addEventListener("input", () => filter({ [control.name]: control.value }, control.type !== "search"));
    control.form.addEventListener("submit", (event) => event.preventDefault());
  }
  for (const tile of all("[data-sets-change]")) {
    tile.addEventListener("click", () => filter({ change: tile.dataset.setsChange, category: "", search: "" }, true));
  }
  document.getElementById("more")?.addEventListener("click", () => filter({ all: "1" }, false));
  // The browser puts its own old values back into the controls after these events, so this comes later still.
  for (const name of ["pageshow", "popstate"]) addEventListener(name, () => setTimeout(narrow));
  narrow();
}
