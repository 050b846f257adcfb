let shownView;

async function route() {
  const address = location.hash;
  const [path, search] = address.slice(1).split(/\?(.*)/s);
  const [name, id] = path.split("/");
  const query = new URLSearchParams(search);
  const view = byId(`view-${name}`) ?? document.querySelector(".view");
  if (view.id === "view-cases") showCases(query);
  if (view.id === "view-case") {
    const run = await unpack(id);
    if (address !== location.hash) return;
    view.replaceChildren(...(run ? caseView(run, query.get("detector")) : [h("h1", { tabindex: -1 }, "This report has no such trace")]));
  }
  for (const each of document.querySelectorAll(".view")) each.hidden = each !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = `view-${link.hash.slice(1)}` === view.id ? "page" : null;

  // A long value may differ only below the fold of its box.
  for (const box of view.querySelectorAll(".brief pre")) box.scrollTop = (box.querySelector("ins, del")?.offsetTop ?? 0) - 20;

  const target = view.id === "view-stack" && id && byId(id);
  if (target) {
    target.closest("details").open = true;
    target.focus();
    target.scrollIntoView();
  } else if (view !== shownView || view.id === "view-case") {
    if (shownView) view.querySelector("h1").focus();
    scrollTo(0, 0);
  }
  shownView = view;
}

function showConfusion() {
  for (const each of document.querySelectorAll("[data-confusion]")) each.hidden = each.dataset.confusion !== byId("confusion-choice").value;
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
}

async function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

addEventListener("hashchange", route);
addEventListener("click", (event) => event.target.matches("button.copy") && copy(event.target));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
byId("confusion-choice")?.addEventListener("change", showConfusion);
byId("filters")?.addEventListener("change", (event) => {
  const chosen = [...new FormData(event.currentTarget)].filter(([, value]) => value);
  location.replace(`#cases?${new URLSearchParams(chosen)}`);
});
byId("trace-search")?.addEventListener("input", (event) => {
  const words = event.target.value.trim().toLowerCase();
  for (const row of byId("trace-rows").children) row.hidden = !row.textContent.toLowerCase().includes(words);
});
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
showConfusion();
route();
