/** The whole state of a view lives in its address, `#view/id?query`, so a link, Back and a reload all give the same view. */
function address() {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/s);
  const [name, id = ""] = path.split("/");
  return { path, name, id, query: new URLSearchParams(search) };
}

let shownPath;

/** Sets keys of the address, with no new entry in the history. A value may be a list, and an empty one is left out. */
function remember(changes) {
  const { path, query } = address();
  for (const [key, values] of Object.entries(changes)) {
    query.delete(key);
    for (const value of [values].flat()) if (value) query.append(key, value);
  }
  const wanted = `#${path}${String(query) && "?"}${query}`;
  if (wanted !== location.hash) history.replaceState(history.state, "", wanted);
}

function notify(message) {
  byId("notice").hidden = !message;
  byId("notice").textContent = message;
}

const fieldsOf = (view) => [...view.querySelectorAll("select[name], input[name]")];

const firstValue = (select) => (select.querySelector("[selected]") ?? select.options[0]).value;

/** Sets each named field from the address. Returns a message if the address asks for a choice that there is not. */
function restoreFields(view, query) {
  const unknown = [];
  for (const field of fieldsOf(view)) {
    const wanted = query.get(field.name) ?? "";
    if (field.type === "radio") {
      field.checked = field.value === wanted;
    } else if (field.options) {
      field.value = wanted || firstValue(field);
      if (field.selectedIndex < 0) unknown.push(`${field.name} "${wanted}"`);
    } else {
      field.value = wanted;
    }
  }
  return unknown.length ? `This report has no ${unknown.join(" and no ")}. Choose one that it has.` : "";
}

/** The address lists the sections that the reader has opened or closed. */
function restoreSections(root) {
  const toggled = address().query.getAll("toggled");
  for (const each of root.querySelectorAll("details[id]")) each.open = toggled.includes(each.id) !== "open" in each.dataset;
}

function rememberSection({ id, open, dataset }) {
  const others = address().query.getAll("toggled").filter((each) => each !== id);
  remember({ toggled: open === "open" in dataset ? others : [...others, id] });
}

/** How far the reader had scrolled belongs to the history's entry, since it means nothing in another window. */
function keepPlace(link) {
  // After Back, the address changes a moment before the view does.
  if (address().path !== shownPath) return;
  const across = [...document.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  history.replaceState({ top: scrollY, across, link: link?.getAttribute("href") ?? history.state?.link }, "");
}

function restorePlace(view, { top, across, link }) {
  [...view.querySelectorAll("a")].find((each) => each.getAttribute("href") === link)?.focus({ preventScroll: true });
  document.querySelectorAll(".scroll").forEach((box, at) => (box.scrollLeft = across[at] ?? 0));
  scrollTo(0, top);
}
