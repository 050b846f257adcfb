const PAGE_OF_CASES = 300;
let allCases;

/** The filters live in the address, so that a link can name any list of cases, and Back works. */
function showCases(query) {
  allCases ??= JSON.parse(byId("case-data").textContent);
  const form = byId("filters");
  form.reset();
  for (const select of form.elements) {
    if ([...select.options].some((option) => option.value === query.get(select.name))) select.value = query.get(select.name);
  }
  const wanted = Object.fromEntries(new FormData(form));
  const column = form.elements.detector.selectedIndex;
  const matching = allCases.filter((each) => matches(each, each.answers[column], wanted));
  const right = matching.filter((each) => each.answers[column][0]).length;
  byId("case-count").textContent =
    `${count(matching.length)} of ${count(allCases.length)} cases. ` +
    `The detector gets ${count(right)} of them right: the fault and the component, or silence on a control.`;

  const [rows, more] = [byId("case-rows"), byId("more-cases")];
  rows.replaceChildren();
  more.onclick = () => {
    const next = matching.slice(rows.children.length, rows.children.length + PAGE_OF_CASES);
    rows.append(...next.map((each) => caseRow(each, each.answers[column], wanted.detector)));
    more.hidden = rows.children.length === matching.length;
  };
  more.onclick();
}

function matches(each, [isRight, , confusions], wanted) {
  const isWanted = (fault) => !wanted.fault || (wanted.fault === "any_fault" ? fault !== "no_fault" : fault === wanted.fault);
  return (
    ["app", "severity", "verdict"].every((key) => !wanted[key] || each[key] === wanted[key]) &&
    (!wanted.result || isRight === (wanted.result === "right")) &&
    confusions.some(([fault, answer]) => isWanted(fault) && (!wanted.answer || answer === wanted.answer))
  );
}

function caseRow(each, [isRight, said], detector) {
  const id = h("code", {}, each.id.slice(0, 12));
  const address = `#case/${each.id}?${new URLSearchParams({ detector })}`;
  const faults = each.faults.map(([fault, component]) => h("div", {}, `${fault} in ${component}`));
  const cells = [
    byId(`trace-${each.id}`) ? h("a", { href: address }, id) : [id, h("div", { class: "muted" }, "no waterfall")],
    each.app,
    faults.length ? faults : h("span", { class: "muted" }, "nothing (a control)"),
    each.severity,
    verdictBadge(each.verdict),
    said,
    h("span", { class: `result ${isRight ? "right" : "wrong"}` }, isRight ? "right" : "wrong"),
  ];
  return h("tr", {}, cells.map((cell) => h("td", {}, cell)));
}
