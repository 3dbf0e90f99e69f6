// One call as a card: who spoke, what they decided, and what they said.

import { badge, fields, fold, h, rich } from "viewer/dom.js";
import { colour, count, duration, fixed, percent, spent, sum, title, whole } from "viewer/format.js";
import { byKind } from "viewer/kinds.js";
import { go, route } from "viewer/route.js";
import { source } from "viewer/source.js";

const SHORT = 200; // Characters. A longer reply starts out clipped, if it overflows at the width that it gets.

const either = (yes, good, bad) => (yes ? badge(good, "good") : badge(bad, "bad"));
const answer = (text) =>
  text && !text.includes("\n") && text.length < 60 && badge(`Answer ${text}`, "answer");

/** How each kind of request shows its result. Without a `body`, that is what the model said. */
const KINDS = {
  Decide: ({ stop, team, max_tokens }, { tokens_left }) => ({
    marks: [
      badge(stop ? "Stop" : "Continue", "role"),
      !stop && team !== null && badge(`team of ${team}`),
      !stop && max_tokens !== null && badge(`${whole(max_tokens)} tokens each`),
    ],
    about: tokens_left != null && `with ${whole(tokens_left)} tokens left`,
  }),
  Recruit: (experts) => ({
    body: h(
      "ul.team",
      experts.map((expert, n) =>
        h("li", { style: colour(n ? "critic" : "solver") }, h("b", n ? `Critic ${n}` : "Solver"), expert),
      ),
    ),
  }),
  Solve: (solution) => ({ marks: solution.answer !== solution.text && answer(solution.answer) }),
  Review: ({ agrees }) => ({ marks: either(agrees, "Agrees", "Disagrees") }),
  Evaluate: ({ correct, confidence }) => ({
    marks: [
      either(correct, "Judged correct", "Judged incorrect"),
      confidence != null && badge(`${percent(confidence)} sure`),
    ],
  }),
  Execute: ({ output, passed }) => ({
    marks: passed != null && either(passed, "Passed", "Failed"),
    body: h("pre", output),
  }),
  WriteTests: (tests) => ({ marks: badge(count(tests.length, "test")), body: h("pre", tests.join("\n")) }),
  Compare: (groups, { answers }) => ({
    body: h(
      ".prose",
      `${count(answers.length, "form")} of ${count(new Set(groups.filter((first) => first >= 0)).size, "distinct answer")}.`,
    ),
  }),
  // An action of several lines is the code that the solution already shows.
  Act: ({ action }, _, call) => ({ body: [said(call), !action.includes("\n") && h("pre.action", action)] }),
  Observe: ({ text, answer: final }) => ({ marks: answer(final), body: text ? h("pre", text) : [] }),
  Validate: () => ({}),
  Assess: ({ score, confidence }) => ({
    marks: [badge(`score ${fixed(score)}`), badge(`confidence ${fixed(confidence)}`)],
  }),
};

function view(call) {
  if (call.ended === undefined) return { marks: badge("Waiting", "busy") };
  if (call.failure) {
    const { kind, detail } = call.failure;
    const notice = kind === "unreadable" ? `No try could be used. The last complaint: “${detail}”` : detail;
    return { marks: badge(title(kind), "warn"), body: [h("p.notice", notice), said(call)] };
  }
  const repeats = call.html && typeof call.result === "string";
  return (
    byKind(KINDS, call.kind, call.result, call.request, call) ?? {
      body: [said(call), !repeats && fields(call.result)],
    }
  );
}

function said(call) {
  const prose = rich(call);
  if (!prose || prose.textContent.length < SHORT) return prose;
  const toggle = ({ target }) =>
    (target.textContent = prose.classList.toggle("clipped") ? "Show all" : "Show less");
  prose.classList.add("clipped");
  const fits = () => prose.classList.contains("clipped") && prose.scrollHeight <= prose.clientHeight + 4;
  new ResizeObserver(() => prose.classList.toggle("fits", fits())).observe(prose);
  return [prose, h("button.link.more", { onclick: toggle }, "Show all")];
}

function reasoning(call, problem) {
  const size = sum(call.tries, (attempt) => attempt.reasoning);
  const load = async () => (await source.call(problem, call.key)).reasoning.map((thought) => rich(thought));
  return size > 0 && fold(".reasoning", `Reasoning, ${count(size, "character")}`, load);
}

function mishaps({ tries, reused, deliveries }) {
  return [
    tries.some(({ finish }) => finish === "length") && "cut off",
    tries.length > 1 && `${tries.length} tries`,
    deliveries > 1 && `delivered ${deliveries} times`,
    reused && "reused",
  ];
}

/** "Critic 2" for a critic at `critic2`, and "Solver · Draft" for a solver at `draft`. */
function speaker({ role, path }) {
  const name = path.split("/").at(-1);
  return name.startsWith(role)
    ? h("b", title(name))
    : [h("b", title(role)), h("span.task", title(name).toLowerCase())];
}

export function card(call, problem) {
  const { marks, about, body } = view(call);
  const figures = [
    ...mishaps(call),
    call.tries.length > 0 && `${whole(spent(call))} tokens`,
    call.ended !== undefined && duration(call.ended - call.started),
  ];
  const summary = figures.filter(Boolean).join(" · ");
  const inspect = () => go({ call: route.call === call.key ? "" : call.key });
  const expert = typeof call.request.expert === "string" && call.request.expert;
  return h(
    "article.call",
    { tabindex: -1, "data-call": call.key, "data-path": call.path, style: colour(call.role) },
    h(
      "header",
      speaker(call),
      marks,
      about && h("span.task", about),
      expert ? h("span.expert", { title: expert }, expert) : null,
      h(
        "button.link.figures",
        { onclick: inspect, title: "The exact prompt and reply (Enter)" },
        h("span", { title: summary }, summary),
        h("em", "Prompt"),
      ),
    ),
    reasoning(call, problem),
    body ?? said(call),
  );
}
