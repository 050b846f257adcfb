function spanView(row, run, titles) {
  const present = row.sides.map((side, index) => ({ side, title: titles?.[index] })).filter(({ side }) => side);
  const absent = row.sides.map((side) => (side ? "Not captured" : "No such step"));
  const keys = [...new Set(present.flatMap(({ side }) => Object.keys(side.attributes)))];
  const line = (name, read) => h("tr", {}, h("th", { scope: "row" }, name), present.map(({ side }) => h("td", {}, read(side))));
  const some = (name, read) => present.some(({ side }) => read(side)) && line(name, read);
  const part = ([name, payload]) =>
    (payload.new || row.kind !== "other" || payload.sides.some(Boolean)) && [
      h("h3", { class: "part" }, name),
      payload.new ? conversationView(payload, run, titles, name) : textsView(payload, titles, absent),
    ];
  const parts = [["Input", row.input], ["Output", row.output]];
  return h(
    "div",
    {},
    h("h2", {}, kindBadge(row.kind), " ", row.name),
    h(
      "table",
      { class: "fields" },
      titles && h("tr", {}, h("td"), present.map(({ title }) => h("th", { scope: "col" }, title))),
      line("Took", (side) => duration(side.seconds)),
      some("Error", (side) => side.error),
      some("Agent", (side) => side.agent),
      line("Span", (side) => side.id),
    ),
    (row.input.carries && !row.output.carries ? parts : parts.reverse()).map(part),
    keys.length > 0 &&
      h(
        "details",
        { id: "attributes" },
        h("summary", {}, "Attributes"),
        h(
          "table",
          { class: "fields" },
          keys.map((key) => line(key, (side) => (Object.hasOwn(side.attributes, key) ? side.attributes[key] : ""))),
          some("…", (side) => side.moreAttributes > 0 && `${side.moreAttributes} more attributes cut`),
        ),
      ),
  );
}

function answersView(run, titles) {
  return h(
    "div",
    {},
    h("h2", {}, titles ? "The final answers" : "The final answer"),
    run.answeredIn && h("p", { class: "muted" }, `The root span has none. This is from the last agent or model to end: ${run.answeredIn}.`),
    textsView(run.answers, titles),
    run.invented && h("p", {}, "It states a value that none of its inputs held: ", h("mark", { class: "invented" }, run.invented)),
  );
}
