const DIFFERENCES = {
  changed: ["≠", "another result"],
  added: ["+", "only in this run"],
  missing: ["−", "only in the golden run"],
};

async function unpack(traceId) {
  const packed = byId(`trace-${traceId}`)?.textContent;
  if (!packed) return null;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function caseView(run, detector) {
  const titles = run.referenceId && ["Golden", run.truth?.length ? "Faulted" : "This run"];
  const names = Object.keys(run.diagnoses);
  const findings = h("div");
  const waterfall = h("div");
  const choose = (name) => {
    const diagnosis = run.diagnoses[name];
    findings.replaceChildren(...findingsView(diagnosis));
    waterfall.replaceChildren(waterfallView(run, diagnosis, titles));
  };
  const choice = h(
    "select",
    { "aria-label": "Detector", onchange: (event) => choose(event.target.value) },
    names.map((name) => h("option", { selected: name === detector }, name)),
  );
  choose(choice.value);
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, name === "Verdict" ? verdictBadge(value) : value));
  return [
    h("h1", { tabindex: -1 }, run.title),
    h("dl", { class: "facts" }, [...run.facts, ["Trace", run.id]].map(fact)),
    h(
      "div",
      { class: "columns" },
      run.truth && h("div", { class: "card" }, h("h2", {}, "What was injected"), truthView(run.truth)),
      h("div", { class: "card" }, h("h2", {}, "What was found ", names.length > 1 && choice), findings),
    ),
    waterfall,
    h("div", { class: "card", id: "answers" }, h("h2", {}, titles ? "The final answers" : "The final answer"), payloads(run.answers, titles)),
    run.command &&
      h(
        "div",
        { class: "card" },
        h("h2", {}, run.command.startsWith("chaostrace show") ? "In a terminal" : "To reproduce it"),
        h("div", { class: "command" }, h("code", {}, run.command), h("button", { type: "button", class: "copy" }, "Copy")),
      ),
  ].filter(Boolean);
}

function truthView(truth) {
  if (!truth.length) return h("p", { class: "muted" }, "Nothing. This run has no fault.");
  const shown = truth.slice(0, 3).map((fault) => {
    const details = [fault.agent && `from ${fault.agent}`, fault.call && `call ${fault.call}`, fault.operator];
    details.push(fault.severity && `${fault.severity} severity`);
    const title = h("strong", {}, `${fault.fault} in ${fault.component} `);
    const titles = fault.before != null && ["Before", "After"];
    return [
      h("p", {}, title, h("span", { class: "muted" }, details.filter(Boolean).join(", "))),
      fault.after != null && h("div", { class: "brief" }, payloads({ texts: [fault.before, fault.after] }, titles)),
    ];
  });
  return [shown, truth.length > 3 && h("p", { class: "muted" }, `and ${truth.length - 3} more, marked below`)];
}

const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

function findingsView(diagnosis) {
  if (!diagnosis || diagnosis.failure) return [h("p", {}, `Not diagnosed. ${diagnosis?.failure ?? ""}`)];
  const found = diagnosis.findings.map(({ fault, component, confidence, source, evidence }) => {
    const details = [confidence != null && `confidence ${confidence.toFixed(2)}`, source && `at ${source}`];
    const title = h("strong", {}, `${fault} in ${component} `);
    return h("p", { class: "finding" }, title, h("span", { class: "muted" }, details.filter(Boolean).join(", ")), h("br"), withCode(evidence));
  });
  const notes = diagnosis.notes.map((note) => h("p", { class: "muted" }, note));
  return [...(found.length ? found : [h("p", {}, "No fault found.")]), ...notes];
}

/** The flags on each row. The first divergence is the earliest blamed step, or else the earliest changed result. */
function flagsOf(run, diagnosis) {
  const idsOf = (items) => new Set(items?.map((item) => item.span_id));
  const [injected, blamed] = [idsOf(run.truth), idsOf(diagnosis?.findings)];
  const among = (ids) => (row) => row.sides[1] && ids.has(row.sides[1].id);
  const earliest = (rows) => rows.sort((one, other) => one.sides[1].start - other.sides[1].start)[0];
  const changed = run.rows.filter((row) => row.difference === "changed" && row.kind !== "agent");
  const divergence = run.referenceId && (earliest(run.rows.filter(among(blamed))) ?? earliest(changed));
  return (row) =>
    [among(injected)(row) && "injected", among(blamed)(row) && "blamed", row === divergence && "first divergence"].filter(Boolean);
}

function waterfallView(run, diagnosis, titles) {
  const flags = flagsOf(run, diagnosis);
  const scale = Math.max(run.seconds[0] ?? 0, run.seconds[1], 1e-6);
  const sides = titles ? [0, 1] : [1];
  const hasKnown = run.rows.some((row) => row.kind !== "other");
  const folded = new Set();
  const list = h("div", { class: "rows", role: "tree", "aria-label": "Spans", onkeydown: onKey });
  const panel = h("div", { class: "card", id: "span", "aria-live": "polite" });
  const everySpan = h("input", { type: "checkbox", id: "every-span", checked: !hasKnown, onchange: draw });
  let selected = run.rows.find((row) => flags(row).length) ?? run.rows[0];
  let visible = [];

  function draw() {
    const ancestors = [];
    visible = [];
    for (const row of run.rows) {
      while (ancestors.length && ancestors.at(-1).row.depth >= row.depth) ancestors.pop();
      if (row.kind === "other" && row.depth && !everySpan.checked && !flags(row).length && row !== selected) continue;
      const parent = ancestors.at(-1);
      const entry = { row, parent, level: ancestors.length, hidden: parent && (parent.hidden || folded.has(parent.row)) };
      if (parent) parent.hasChildren = true;
      ancestors.push(entry);
      if (!entry.hidden) visible.push(entry);
    }
    list.replaceChildren(...visible.map((entry) => (entry.element = rowView(entry))));
    select(visible.find((entry) => entry.row === selected) ?? visible[0], false);
  }

  function rowView(entry) {
    const { row, level, hasChildren } = entry;
    const [symbol, meaning] = DIFFERENCES[row.difference] ?? [];
    const isOpen = !folded.has(row);
    const classes = ["row", row.difference, flags(row).length ? "flagged" : ""].join(" ");
    return h(
      "div",
      { class: classes, role: "treeitem", "aria-level": level + 1, "aria-expanded": hasChildren && String(isOpen), onclick: () => select(entry) },
      h(
        "div",
        { class: "name", style: `--level: ${Math.min(level, 12)}` },
        h("span", { class: "fold", "aria-hidden": "true", onclick: () => hasChildren && fold(entry, isOpen) }, hasChildren && (isOpen ? "▾" : "▸")),
        row.kind !== "other" && h("span", { class: `kind ${row.kind}` }, row.kind),
        h("span", { class: "label", title: row.name }, row.name),
        symbol && h("b", { class: "difference", title: meaning, "aria-label": meaning }, symbol),
        flags(row).map((flag) => h("span", { class: `flag ${flag.split(" ").at(-1)}` }, flag)),
      ),
      sides.map((side) => lane(row.sides[side], row.kind)),
    );
  }

  function lane(span, kind) {
    if (!span) return h("div", { class: "lane absent" });
    const [left, width] = [span.start, span.seconds].map((seconds) => (100 * seconds) / scale);
    const bar = h("i", { class: `${kind} ${span.error ? "error" : ""}`, style: `left: ${left}%; width: ${width}%` });
    return h("div", { class: "lane" }, h("span", { class: "time" }, span.error && h("b", {}, "error "), duration(span.seconds)), h("span", { class: "rail" }, bar));
  }

  function fold(entry, shut) {
    folded[shut ? "add" : "delete"](entry.row);
    selected = entry.row;
    draw();
    visible.find((each) => each.row === selected).element.focus();
  }

  function select(entry, focus = true) {
    if (!entry?.element.isConnected && focus) return;
    selected = entry.row;
    for (const { element, row } of visible) {
      element.setAttribute("aria-selected", row === selected);
      element.tabIndex = row === selected ? 0 : -1;
    }
    panel.replaceChildren(...spanView(selected, titles));
    if (focus) entry.element.focus();
  }

  function onKey(event) {
    const at = visible.findIndex((entry) => entry.row === selected);
    const entry = visible[at];
    const isOpen = entry.hasChildren && !folded.has(selected);
    const action = {
      ArrowDown: () => select(visible[at + 1]),
      ArrowUp: () => select(visible[at - 1]),
      Home: () => select(visible[0]),
      End: () => select(visible.at(-1)),
      ArrowLeft: () => (isOpen ? fold(entry, true) : select(entry.parent)),
      ArrowRight: () => (isOpen ? select(visible[at + 1]) : fold(entry, false)),
    }[event.key];
    if (action && !event.altKey && !event.metaKey) {
      event.preventDefault();
      action();
    }
  }

  draw();
  requestAnimationFrame(() => {
    const current = list.querySelector('[aria-selected="true"]');
    list.scrollTop = current.offsetTop - list.clientHeight / 2;
  });
  const heads = sides.map((side) =>
    h("div", { class: "lane" }, h("span", { class: "time" }, duration(run.seconds[side])), h("b", {}, titles?.[side] ?? "Time")),
  );
  const legend = titles ? Object.values(DIFFERENCES).map(([symbol, meaning]) => h("span", {}, h("b", { class: "difference" }, symbol), ` ${meaning}`)) : [];
  return h(
    "div",
    { class: "trace" },
    h(
      "div",
      { class: "card waterfall", style: `--lanes: ${sides.length}` },
      h("h2", {}, titles ? "Beside its golden run" : "The run"),
      h("p", { class: "legend" }, legend, h("span", {}, "Arrow keys move and fold"), h("label", { class: "inline" }, everySpan, " Protocol spans")),
      h("div", { class: "row head" }, h("b", { class: "name" }, "Span"), heads),
      list,
      run.rowsLeftOut > 0 && h("p", { class: "cut" }, `${count(run.rowsLeftOut)} more spans cut`),
    ),
    panel,
  );
}

function spanView(row, titles) {
  const present = row.sides.map((side, index) => ({ side, title: titles?.[index] })).filter(({ side }) => side);
  const absent = row.sides.map((side) => (side ? "Not captured" : "No such step"));
  const keys = [...new Set(present.flatMap(({ side }) => Object.keys(side.attributes)))];
  const line = (name, read) => h("tr", {}, h("th", { scope: "row" }, name), present.map(({ side }) => h("td", {}, read(side))));
  const some = (name, read) => present.some(({ side }) => read(side)) && line(name, read);
  const part = (name, payload) => payload.texts.some((text) => text != null) && [h("h4", {}, name), payloads(payload, titles, absent)];
  return [
    h("h2", {}, row.kind !== "other" && h("span", { class: `kind ${row.kind}` }, row.kind), " ", row.name),
    h(
      "table",
      { class: "fields" },
      titles && h("tr", {}, h("th"), present.map(({ title }) => h("th", {}, title))),
      line("Took", (side) => duration(side.seconds)),
      some("Error", (side) => side.error),
      some("Agent", (side) => side.agent),
      line("Span", (side) => side.id),
    ),
    part("Output", row.output),
    part("Input", row.input),
    keys.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Attributes"),
        h(
          "table",
          { class: "fields" },
          keys.map((key) => line(key, (side) => (Object.hasOwn(side.attributes, key) ? side.attributes[key] : ""))),
          some("", (side) => side.moreAttributes > 0 && `${side.moreAttributes} more attributes cut`),
        ),
      ),
  ]
    .flat()
    .filter(Boolean);
}
