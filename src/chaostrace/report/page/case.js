/** The run whose id starts with `id`, or a message that says why there is none. */
async function unpack(id) {
  const startsAlike = (each) => id !== "" && each.startsWith(id.toLowerCase());
  const found = [...document.querySelectorAll('script[id^="trace-"]')].filter((script) => startsAlike(script.id.slice("trace-".length)));
  const leftOut = byId("left-out")?.querySelector("pre").textContent.split(" ").filter(startsAlike) ?? [];
  if (found.length + leftOut.length > 1) return `${found.length + leftOut.length} traces have an id that starts with ${id}. Give more of it`;
  if (leftOut.length) return `This trace has no waterfall here. See it with: chaostrace show ${leftOut[0]}`;
  if (!found.length) return "This report has no such trace";
  const bytes = Uint8Array.from(atob(found[0].textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function caseView(run, leader) {
  const titles = run.referenceId && ["Golden", run.truth?.length ? "Faulted" : "This run"];
  const names = Object.keys(run.diagnoses);
  const first = names.includes(leader) ? leader : names[0];
  const choice = h("select", { name: "detector", "aria-label": "Detector" }, names.map((name) => h("option", { selected: name === first }, name)));
  const [findings, waterfall] = [h("div"), h("div")];
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, name === "Verdict" ? verdictBadge(value) : value));
  const card = (title, ...content) => h("div", { class: "card" }, h("h2", {}, title), content);
  const copying = h("div", { class: "command" }, h("code", {}, run.command), h("button", { type: "button", class: "copy" }, "Copy"));
  const elements = [
    h("h1", { tabindex: -1 }, run.title),
    h("dl", { class: "facts" }, [...run.facts, ["Trace", run.id]].map(fact)),
    h(
      "div",
      { class: "columns" },
      run.truth && card("What was injected", truthView(run.truth)),
      card(["What was found ", names.length > 0 && choice], findings),
    ),
    waterfall,
    h("div", { class: "card", id: "answers" }, answersView(run, titles)),
    run.cost.length + run.remarks.length > 0 && card("The whole run", costView(run.cost), run.remarks.map((line) => h("p", { class: "reason" }, line))),
    run.command && card(run.command.startsWith("chaostrace show") ? "In a terminal" : "To reproduce it", copying),
  ];
  function update() {
    const diagnosis = run.diagnoses[choice.value];
    findings.replaceChildren(findingsView(diagnosis));
    waterfall.replaceChildren(waterfallView(run, diagnosis, titles));
    revealMarks(byId("view-case"));
  }
  return { elements: elements.filter(Boolean), update };
}

function truthView(truth) {
  if (!truth.length) return h("p", { class: "muted" }, "Nothing. This run has no fault.");
  const shown = truth.slice(0, 3).map(({ fault, component, agent, call, operator, severity, change }) => [
    h("p", {}, h("strong", {}, `${fault} in ${component} `), muted(agent && `from ${agent}`, call && `call ${call}`, operator, severity && `${severity} severity`)),
    change && h("div", { class: "brief" }, textsView(change, change.sides[0] && ["Before", "After"])),
  ]);
  return [shown, truth.length > 3 && h("p", { class: "muted" }, `and ${truth.length - 3} more, marked below`)];
}

const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

function findingsView(diagnosis) {
  if (!diagnosis || diagnosis.failure) return h("p", {}, `Not diagnosed. ${diagnosis?.failure ?? ""}`);
  const line = (title, { component, confidence, source, evidence }) => {
    const details = muted(confidence != null && `confidence ${confidence.toFixed(2)}`, source && `at ${source}`);
    return h("p", { class: "finding" }, h("strong", {}, `${title} in ${component} `), details, h("br"), withCode(evidence));
  };
  return h(
    "div",
    {},
    diagnosis.findings.length ? diagnosis.findings.map((each) => line(each.fault, each)) : h("p", {}, "No fault found."),
    diagnosis.mistakes.map((each) => line(`The agent's mistake: ${each.kind}`, each)),
    diagnosis.notes.map((note) => h("p", { class: "muted" }, note)),
  );
}

function costView([heading, ...rows]) {
  const line = ([name, ...figures]) => h("tr", {}, h("th", { scope: "row" }, name), figures.map((figure) => h("td", {}, figure)));
  return heading && h("table", { class: "cost" }, h("thead", {}, h("tr", {}, heading.map((title) => h("th", {}, title)))), h("tbody", {}, rows.map(line)));
}
