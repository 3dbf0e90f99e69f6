// What a strategy decided between its calls.

import { badge, fields, h } from "viewer/dom.js";
import { count, percent, sum, title, whole } from "viewer/format.js";
import { byKind } from "viewer/kinds.js";

const STOPS = {
  lead: "the lead is enough",
  cap: "all samples are drawn",
  budget: "the budget is spent",
  incomparable: "the answers cannot be compared",
};

const line = (...parts) => h("p.note", parts);

function tally({ drawn, votes, confidence, stop }) {
  const cast = sum(votes, ({ samples }) => samples.length);
  const bar = ({ answer, samples }) => [
    h("code", { title: answer }, answer),
    h(".meter", h("i", { style: { width: percent(samples.length / cast) } })),
    h("span", { title: `Samples ${samples.join(", ")}` }, count(samples.length, "vote")),
  ];
  return [
    line(
      h("b", `Tally of ${count(drawn, "sample")}`),
      confidence != null && badge(`${percent(confidence)} sure`),
      stop && `Stopped: ${STOPS[stop] ?? stop}.`,
    ),
    h(".tally", votes.map(bar)),
  ];
}

const KINDS = {
  Plan: ({ team, max_tokens }) =>
    line(
      h("b", "Granted"),
      `a team of ${team}, and up to ${whole(max_tokens)} tokens a reply as the budget allows`,
    ),
  Discussion: ({ consensus, revisions }) =>
    line(
      consensus ? badge("Consensus", "good") : badge("No consensus", "warn"),
      revisions ? `after ${count(revisions, "revision")}` : "on the first draft",
    ),
  Tally: tally,
  Split: ({ answers }) => line(badge("Split vote", "warn"), `between ${answers.join(", ")}`),
  Selection: ({ expansion, chosen }) =>
    line(h("b", `Expansion ${expansion}`), chosen === null ? "starts anew" : `grows node ${chosen}`),
  Search: ({ winner, passed }) => line(h("b", "Search over"), ending({ winner, passed })),
  Node: ({ number, parent }) =>
    line(h("b", `Node ${number}`), parent === null ? "is a root" : `follows node ${parent}`),
};

export function ending({ winner, passed }) {
  if (winner === null) return "No node gave an answer.";
  return passed
    ? `Node ${winner} passed the evaluator.`
    : `No answer passed the evaluator. The one given is node ${winner}'s.`;
}

export function note({ kind, note: body, path }) {
  return byKind(KINDS, kind, body) ?? h(".note.own", h("b", title(path.split("/").at(-1))), fields(body));
}
