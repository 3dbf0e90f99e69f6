// The bar at the top: the run and its totals, the theme, and the dialog.

import { byId, fields, h, put } from "viewer/dom.js";
import { cost, short, sum, whole } from "viewer/format.js";

const THEME = "twoheads-theme";
const [root, dialog] = [document.documentElement, byId("dialog")];

export function showDialog(name, content) {
  put(dialog, h("div", h("h2", name), content)).showModal();
}

export function showRun({ run, source, settings, models, planned }, rows) {
  const verdicts = rows.map((row) => row.verdict).filter(Boolean);
  const graded = verdicts.filter((verdict) => verdict.correct !== null);
  const total = Math.max(planned, rows.length);
  const figure = (value, name) => h("span", h("b", value), ` ${name}`);
  // A server has no planned problems, and each request names its own strategy.
  const about = [planned && settings.strategy, ...models.map((model) => model.split("/").at(-1))].filter(Boolean);
  document.title = `${source} · twoheads`;
  put(byId("run"), h("b", source), ` ${about.join(" · ")}`);
  byId("run").onclick = () => showDialog(source, fields({ run, models: models.join(", "), ...settings }));
  put(
    byId("totals"),
    verdicts.length < total
      ? figure(`${whole(verdicts.length)} of ${whole(total)}`, "ended")
      : figure(whole(total), total === 1 ? "problem" : "problems"),
    graded.length > 0 &&
      figure(`${((sum(graded, (verdict) => verdict.correct) / graded.length) * 100).toFixed(1)}%`, "right"),
    verdicts.length > 0 && figure(short(sum(verdicts, cost)), "tokens"),
  );
}

export function showPulse(text, tone = "", about = "") {
  const pulse = byId("pulse");
  if (pulse.textContent !== text) Object.assign(pulse, { textContent: text, className: tone, title: about });
}

/** A browser may deny a file its storage. The theme then lasts as long as the page. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function toggleTheme() {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  stored((storage) => storage.setItem(THEME, root.dataset.theme));
}

root.dataset.theme = stored((storage) => storage.getItem(THEME)) ?? "";
byId("theme").onclick = toggleTheme;
dialog.onclick = (event) => event.target === dialog && dialog.close();
