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
  const { titles } = run;
  const names = Object.keys(run.diagnoses);
  const first = names.includes(leader) ? leader : names[0];
  const choice = h("select", { name: "detector", "aria-label": "Detector" }, names.map((name) => h("option", { selected: name === first }, name)));
  const [answer, findings, waterfall] = [h("p", { class: "answer" }), h("div"), h("div")];
  const card = (title, ...content) => h("div", { class: "card" }, h("h2", {}, title), content);
  const copying = h("div", { class: "command" }, h("code", {}, run.command), h("button", { type: "button", class: "copy" }, "Copy"));
  const about = byId(`about-${run.id}`)?.content.cloneNode(true);
  // Each is taken out of `about` as it is placed, so the next reason gets the next.
  const why = (value) => about?.querySelector(".why") ?? withCode(value);
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, name === "Verdict" ? verdictBadge(value) : name === "Why" ? why(value) : value));
  const verdict = about?.querySelector(".answer");
  const elements = [
    h("h1", { tabindex: -1 }, run.title),
    verdict ?? answer,
    h("dl", { class: "facts" }, [...run.facts, ["Trace", run.id]].map(fact)),
    about?.querySelector(".card"),
    h(
      "div",
      { class: "columns" },
      run.truth && card("What was injected", truthView(run)),
      (names.length > 0 || run.truth) && card(["What was found ", names.length > 0 && choice], findings),
    ),
    waterfall,
    h("div", { class: "card", id: "answers" }, answersView(run, titles)),
    run.cost.length + run.remarks.length > 0 && card("The whole run", costView(run.cost), run.remarks.map((line) => h("p", { class: "reason" }, withCode(line)))),
    run.command && card(run.command.startsWith("chaostrace show") ? "In a terminal" : "To reproduce it", copying),
  ];
  function update() {
    const diagnosis = run.diagnoses[choice.value];
    const chart = waterfallView(run, diagnosis, titles);
    answer.replaceChildren(h("span", {}, answerOf(run, choice.value)));
    findings.replaceChildren(findingsView(run, diagnosis));
    waterfall.replaceChildren(chart.element);
    byId("view-case").onclick = (event) => followWithin(event, run, chart);
    revealMarks(byId("view-case"));
  }
  return { elements: elements.filter(Boolean), update };
}

/** A link to one of this run's own spans selects it in place, so that the detector and the open sections stay. */
function followWithin(event, run, chart) {
  const [path, search] = event.target.closest("a")?.hash.slice(1).split(/\?(.*)/s) ?? [];
  if (path !== `case/${run.id}` || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  chart.goTo(new URLSearchParams(search));
}

function truthView(run) {
  const { truth } = run;
  if (!truth.length) return h("p", { class: "muted" }, "Nothing was injected into this run.");
  const size = ([before, after]) => h("p", { class: "size" }, `The result went from ${count(before)} to ${count(after)} characters.`);
  const shown = truth.slice(0, 3).map((each) => [
    h("p", {}, h("strong", {}, spanLink(run, each)), " ", muted(each.agent && `from ${each.agent}`, each.call && `call ${each.call}`, each.operator, each.severity && `${each.severity} severity`)),
    each.sizes && size(each.sizes),
    each.change && h("div", { class: "brief" }, textsView(each.change, each.change.sides[0] && ["Before", "After"])),
  ]);
  return [shown, truth.length > 3 && h("p", { class: "muted" }, `and ${truth.length - 3} more, marked below`)];
}

function findingsView(run, diagnosis) {
  if (!diagnosis || diagnosis.failure) return h("p", {}, "Not diagnosed", diagnosis ? [": ", withCode(diagnosis.failure)] : ".");
  const line = (opening) => (each) => {
    const details = muted(each.confidence != null && `confidence ${each.confidence.toFixed(2)}`, each.source && `at ${each.source}`, each.step && `step ${each.step}`);
    return h("p", { class: "finding" }, h("strong", {}, opening, spanLink(run, each)), " ", details, h("br"), evidenceView(run, each.evidence));
  };
  return h(
    "div",
    {},
    diagnosis.findings.map(line("")),
    diagnosis.mistakes.map(line("The agent's mistake: ")),
    diagnosis.findings.length + diagnosis.mistakes.length === 0 && h("p", {}, "No fault found."),
    diagnosis.notes.map((note) => h("p", { class: "muted" }, withCode(note))),
  );
}

function costView([heading, ...rows]) {
  const line = ([name, ...figures]) => h("tr", {}, h("th", { scope: "row" }, name), figures.map((figure) => h("td", {}, figure)));
  return heading && h("table", { class: "cost" }, h("thead", {}, h("tr", {}, heading.map((title) => h("th", {}, title)))), h("tbody", {}, rows.map(line)));
}
