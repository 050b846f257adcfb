const DIFFERENCES = {
  changed: ["≠", "another result or request"],
  reworded: ["≈", "other text"],
  added: ["+", "only in this run"],
  missing: ["−", "not in this run"],
};

/** The flags on each row. Healthy runs differ too, so the first divergence is the earliest step that a fault changed. */
function flagsOf(run, diagnosis) {
  const idsOf = (items) => new Set(items?.map((item) => item.span_id));
  const [injected, blamed, mistaken] = [run.truth, diagnosis?.findings, diagnosis?.mistakes].map(idsOf);
  const [first] = run.rows.filter((row) => injected.has(row.id)).sort((one, other) => one.sides[1].start - other.sides[1].start);
  return (row) =>
    [
      injected.has(row.id) && "injected",
      row.sides[0] && run.causes.includes(row.sides[0].id) && "cause",
      blamed.has(row.id) && "blamed",
      mistaken.has(row.id) && "mistake",
      run.referenceId && row === first && "first divergence",
      !injected.has(row.id) && carries(row) && "carries",
    ].filter(Boolean);
}

/** The spans of no known kind and no content, which are hidden at first. Siblings of one name stay together, so that a repeat shows as one. */
function routineRows(run, flags) {
  const path = [];
  const groups = new Map();
  for (const row of run.rows) {
    path[row.depth] = row;
    const parent = path[row.depth - 1];
    if (row.kind !== "other" || row.hasContent || !parent) continue;
    const key = `${parent.id} ${row.name}`;
    if (!groups.has(key)) groups.set(key, { rows: [] });
    const group = groups.get(key);
    const differs = row.difference in DIFFERENCES && row.difference !== parent.difference;
    group.rows.push(row);
    group.matters ||= differs || flags(row).length > 0 || row.sides.some((side) => side?.error);
  }
  const routine = [...groups.values()].flatMap((group) => (group.matters ? [] : group.rows));
  return new Set(run.rows.some((row) => row.kind !== "other") ? routine : []);
}

/** The row that an address names, by the id of either of its spans, the number of a write, or a tool that a reason names. */
function rowAt(run, query) {
  const id = query.get("span") ?? run.writeSpans[query.get("write") - 1] ?? run.mentionedSpans[`${query.get("turn") ?? ""}/${query.get("tool")}`];
  return id ? (run.rows.find((row) => row.id === id) ?? run.rows.find((row) => row.sides[0]?.id === id)) : undefined;
}

function waterfallView(run, diagnosis, titles) {
  const { query } = address();
  const flags = flagsOf(run, diagnosis);
  const routine = routineRows(run, flags);
  const scale = Math.max(run.seconds[0] ?? 0, run.seconds[1] ?? 0, 1e-6);
  const sides = titles ? [0, 1] : [1];
  const folded = new Set(query.getAll("fold"));
  const list = h("div", { class: "rows", role: "tree", "aria-label": "Spans", onkeydown: onKey });
  const panel = h("section", { class: "card", id: "span", "aria-label": "The chosen span", tabindex: 0 });
  const everySpan = h("input", { type: "checkbox", id: "every-span", checked: query.has("all"), onchange: toggleRoutine });
  const spread = spreadView(run, reveal);
  const flagged = (flag) => run.rows.find((row) => flags(row).includes(flag));
  const opening = ["cause", "first divergence", "injected", "blamed", "mistake"].map(flagged).find(Boolean) ?? run.rows.find((row) => row.id === run.lastError) ?? run.rows[0];
  const asked = query.get("span");
  let selected = asked === ANSWER ? asked : (rowAt(run, query) ?? opening).id;
  let visible = [];
  if (asked && asked !== ANSWER && !rowAt(run, query)) notify(`This run has no span "${asked}".`);

  function draw() {
    const ancestors = [];
    visible = [];
    for (const row of run.rows) {
      while (ancestors.length && ancestors.at(-1).row.depth >= row.depth) ancestors.pop();
      if (routine.has(row) && !everySpan.checked && row.id !== selected) continue;
      const parent = ancestors.at(-1);
      const entry = { row, parent, level: ancestors.length, hidden: parent && (parent.hidden || folded.has(parent.row.id)) };
      if (parent) parent.hasChildren = true;
      ancestors.push(entry);
      if (!entry.hidden) visible.push(entry);
    }
    list.replaceChildren(...visible.map((entry) => (entry.element = rowView(entry))));
    showSelected();
  }

  function toggleRoutine() {
    remember({ all: everySpan.checked && "1" });
    draw();
  }

  function rowView(entry) {
    const { row, level, hasChildren } = entry;
    const [symbol, meaning] = DIFFERENCES[row.difference] ?? [];
    const isOpen = !folded.has(row.id);
    const classes = ["row", row.difference, flags(row).some((flag) => flag !== "carries") ? "flagged" : ""].join(" ");
    return h(
      "div",
      { class: classes, role: "treeitem", "aria-level": level + 1, "aria-expanded": hasChildren && String(isOpen), onclick: () => select(entry) },
      h(
        "div",
        { class: "name", style: `--level: ${Math.min(level, 12)}` },
        h("span", { class: "fold", "aria-hidden": "true", onclick: () => hasChildren && fold(entry, isOpen) }, hasChildren && (isOpen ? "▾" : "▸")),
        kindBadge(row.kind),
        h("span", { class: "label", title: row.name }, row.name),
        symbol && h("b", { class: "difference", title: meaning, role: "img", "aria-label": meaning }, symbol),
        flags(row).map((flag) => h("span", { class: `flag ${flag.split(" ").at(-1)}` }, flag === "carries" ? "carries it" : flag)),
      ),
      sides.map((side) => lane(row.sides[side], row.kind, run.seconds[side] !== null)),
    );
  }

  function lane(span, kind, isTimed) {
    if (!span) return h("div", { class: "lane absent" });
    const [left, width] = [span.start, span.seconds ?? 0].map((seconds) => (100 * seconds) / scale);
    const bar = h("i", { class: `${kind} ${span.error ? "error" : ""}`, style: `left: ${left}%; width: ${width}%` });
    const when = duration(span.seconds) || (span.step && `step ${span.step}`);
    return h("div", { class: "lane" }, h("span", { class: "time" }, span.error && h("b", {}, "error "), when), isTimed && h("span", { class: "rail" }, bar));
  }

  function fold(entry, shut) {
    folded[shut ? "add" : "delete"](entry.row.id);
    selected = entry.row.id;
    remember({ fold: [...folded], span: selected });
    draw();
    current().element.focus();
  }

  function current() {
    return visible.find((entry) => entry.row.id === selected);
  }

  function select(entry) {
    if (!entry?.element.isConnected) return;
    selected = entry.row.id;
    remember({ span: selected });
    showSelected();
    entry.element.focus();
  }

  /** Selects a step of the spread, which may be inside a folded span. */
  function reveal(id) {
    selected = id;
    if (id !== ANSWER && !current()) folded.clear();
    remember({ fold: [...folded], span: selected });
    draw();
    centre();
  }

  /** Follows a link from elsewhere on the page. */
  function goTo(place) {
    reveal((rowAt(run, place) ?? opening).id);
    trace.scrollIntoView();
    current()?.element.focus();
  }

  function centre() {
    if (current()) list.scrollTop = current().element.offsetTop - list.clientHeight / 2;
  }

  function showSelected() {
    const focusable = current() ?? visible[0];
    for (const entry of visible) {
      entry.element.setAttribute("aria-selected", entry.row.id === selected);
      entry.element.tabIndex = entry === focusable ? 0 : -1;
    }
    const row = run.rows.find((each) => each.id === selected);
    panel.replaceChildren(row ? spanView(row, run, titles) : answersView(run, titles));
    restoreSections(panel);
    revealMarks(panel);
    spread.follow(selected);
  }

  function onKey(event) {
    const entry = current() ?? visible[0];
    const at = visible.indexOf(entry);
    const isOpen = entry.hasChildren && !folded.has(entry.row.id);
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
  requestAnimationFrame(centre);
  const heads = sides.map((side) =>
    h("div", { class: "lane" }, h("span", { class: "time" }, duration(run.seconds[side])), h("b", {}, titles?.[side] ?? (run.seconds[side] === null ? "No times were recorded" : "Time"))),
  );
  const legend = titles ? Object.entries(DIFFERENCES).map(([kind, [symbol, meaning]]) => h("span", { class: kind }, h("b", { class: "difference" }, symbol), ` ${meaning}`)) : [];
  const hiding = routine.size > 0 && h("label", { class: "inline" }, everySpan, ` Spans with no content (${count(routine.size)})`);
  const trace = h(
    "div",
    { class: "trace" },
    h(
      "div",
      { class: "card waterfall", style: `--lanes: ${sides.length}` },
      h("h2", {}, titles ? `Beside ${run.twin}` : "The run", " ", muted(run.cost.length > 0 && "timed from the first span, without start-up")),
      h("p", { class: "legend" }, legend, h("span", {}, "Arrow keys move and fold"), hiding),
      h("div", { class: "row head" }, h("b", { class: "name" }, "Span"), heads),
      list,
      run.rowsLeftOut > 0 && h("p", { class: "cut" }, `${count(run.rowsLeftOut)} more spans cut`),
    ),
    panel,
  );
  return { element: h("div", {}, spread.element, trace), goTo };
}
