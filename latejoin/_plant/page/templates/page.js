// Comforts only: every screen and form works without this.
"use strict";
const REFRESH = 5000; // milliseconds
const PATIENCE = 30000;
const SHORTEST_DRAG = 4; // pixels
let drag = null;

// A form is sent once, however often its button is pressed.
addEventListener("submit", (event) => {
  if (document.body.classList.contains("busy")) event.preventDefault();
  document.body.classList.add("busy");
});
addEventListener("pageshow", () => document.body.classList.remove("busy"));

// A typed name and a chosen class exclude each other.
addEventListener("input", ({ target }) => {
  const choices = target.closest("fieldset");
  if (!choices) return;
  if (target.name === "typed") [...choices.querySelectorAll("[type=radio]")].pop().checked = true;
  else if (target.value !== "{{ TYPED }}") choices.querySelector("[name=typed]").value = "";
});

// A digit answers a question.
addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.altKey || event.metaKey || event.repeat);
  if (isPlain && /^\d$/.test(event.key) && !event.target.matches("input")) {
    document.querySelector(`[aria-keyshortcuts="${event.key}"]`)?.click();
  }
});

// Dragging across the plots fills in the two times, and the plots show what those say.
const marking = document.querySelector("#marking form");
const plots = () => document.querySelector(".plots[data-start]");

function written(share, round) {
  const { start, end, clock, zone } = plots().dataset;
  const length = end - start;
  const time = Number(start) + share * length;
  if (clock === "dates") {
    const step = length > 6 * 3600 ? 60 : 1;
    const date = new Date(1000 * (step * round(time / step) + Number(zone)));
    return date.toISOString().slice(0, step === 60 ? 16 : 19).replace("T", " ");
  }
  const decimals = clock === "order" ? 0 : Math.max(0, 3 - Math.floor(Math.log10(length || 1)));
  return (round(time * 10 ** decimals) / 10 ** decimals).toFixed(decimals);
}

function shareOf(text, isEnd) {
  const { start, end, clock, zone } = plots().dataset;
  let time = text ? Number(text) : NaN;
  if (clock === "dates") {
    const [, day, hour] = text.match(/^(\d{4}-\d\d-\d\d)(?: (\d\d:[\d:]+))?$/) ?? [];
    time = Date.parse(`${day}T${hour ?? (isEnd ? "24:00" : "00:00")}Z`) / 1000 - zone;
  }
  return Math.min(Math.max((time - start) / (end - start), 0), 1);
}

function showStretch() {
  if (!plots()) return;
  const from = shareOf(marking.elements.from.value.trim(), false);
  const to = shareOf(marking.elements.to.value.trim(), true);
  const frame = document.getElementById("chosen");
  frame.setAttribute("x", `${100 * from || 0}%`);
  frame.setAttribute("width", `${to > from ? 100 * (to - from) : 0}%`);
}

if (marking) {
  addEventListener("pointerdown", (event) => {
    if (event.button === 0 && plots()?.contains(event.target)) drag = { from: event.clientX };
  });
  addEventListener("pointermove", (event) => {
    if (!drag || Math.abs(event.clientX - drag.from) < SHORTEST_DRAG) return;
    const box = plots().getBoundingClientRect();
    const shares = [drag.from, event.clientX].map((x) => Math.min(Math.max((x - box.left) / box.width, 0), 1));
    drag.before ??= [marking.elements.from.value, marking.elements.to.value];
    marking.elements.from.value = written(Math.min(...shares), Math.floor);
    marking.elements.to.value = written(Math.max(...shares), Math.ceil);
    showStretch();
  });
  addEventListener("pointerup", () => {
    if (drag?.before) marking.querySelector("[type=radio]").focus();
    drag = null;
  });
  addEventListener("pointercancel", () => { // the finger was scrolling
    if (drag?.before) [marking.elements.from.value, marking.elements.to.value] = drag.before;
    drag = null;
    showStretch();
  });
  marking.addEventListener("input", showStretch);
  showStretch();
}

// A screen that is left open stays true, or says that it no longer is.
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
  if (response.status === 403) throw new Error("latejoin has started again, with another key");
  const fresh = new DOMParser().parseFromString(
    (await response.text()).replace(/<style.*?<\/style>/s, ""), "text/html");
  if (drag) return;
  const parts = [...document.querySelectorAll("[data-live]")];
  const ids = (page) => [...page.querySelectorAll("main [id]:is(.card, .stack)")].map((one) => one.id).join();
  const hasTyped = [...document.forms].some((form) => form.contains(document.activeElement))
    || [...document.querySelectorAll("input:not([type]), [type=file]")].some((input) => input.value);
  if (ids(fresh) !== ids(document) && !hasTyped) return location.replace(location.href.split("#")[0]);
  const focused = document.activeElement.getAttribute("href");
  for (const part of parts) {
    const now = fresh.getElementById(part.id);
    if (!now || now.innerHTML === part.innerHTML) continue;
    const hadFocus = part.contains(document.activeElement);
    part.replaceChildren(...now.childNodes);
    if (hadFocus) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
  document.title = fresh.title;
  showStretch();
}

async function keepUp() {
  const isLost = await refresh().then(() => false, () => true);
  document.getElementById("lost").hidden = !isLost;
  setTimeout(keepUp, REFRESH);
}
if (document.querySelector("main [data-live]")) setTimeout(keepUp, REFRESH);
