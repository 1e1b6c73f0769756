// One row's page.
const LOOKS_SHOWN = 24;
const INSTANCE_SCORES = data.instanceScores; // each with the column of the results that is its mean
const FIRST_SHEET = { columns: ["reference", "result"] }; // as version 0.1 drew it

function madeBy(row) {
  if (row.preset === "external") return `Textured by another tool (${row.variant}), and only scored here.`;
  const models = { none: "no diffusion model", miniature: "the bundled miniature models, not Stable Diffusion" };
  return `Preset ${row.preset}, variant ${row.variant}, seed ${row.seed}, with ${models[row.models] ?? row.models}.`;
}

// The way back, and the rows before and after this one in the reader's order.
function sceneNavigation(row) {
  const chosen = chosenRows();
  const position = chosen.indexOf(row);
  const neighbour = (id, offset, text) => {
    const other = position >= 0 && chosen[position + offset];
    return other && make("a", { id, href: address({ row: other.id }), title: "Or press the arrow key" }, text);
  };
  const where = position >= 0 && make("span", { className: "note" }, `${position + 1} of ${chosen.length}`);
  return make("p", { className: "bar" }, make("a", { href: address({ row: "" }) }, "← All rows"), neighbour("previous-row", -1, "Previous row"), where, neighbour("next-row", 1, "Next row"));
}

const fileLink = (row, name) => make("a", { href: `${folderOf(row)}/${name.split("/").map(encodeURIComponent).join("/")}` }, name);
const logLink = (row) => make("a", { href: `logs/${encodeURIComponent(row.id)}.log` }, "log");

function pictureCard(src, caption) {
  return make("figure", {}, make("a", { href: src }, make("img", { src, loading: "lazy", alt: caption })), make("figcaption", {}, caption));
}

function rowFacts(row) {
  const scores = scoreColumns.filter((name) => row[name] != null).map((name) => make("span", { className: "key", title: explain(name) }, `${name} `, make("b", {}, figure(row[name]))));
  const own = data.ownColumns.filter((name) => row[name] != null).map((name) => ` ${name}: ${cellText(row, name)}.`);
  return [make("p", {}, madeBy(row), own), row.notes && make("p", {}, `Notes: ${row.notes}`), scores.length > 0 && make("p", {}, scores)];
}

// One object's strip of the sheet `instances.jpg`, which has a strip for each.
function objectCard(row, { instance, position, parts }, pictured, worstBy) {
  const { columns } = { ...FIRST_SHEET, ...pictured };
  const strip = make("div", { className: "strip", role: "img", ariaLabel: `${instance.instance}: ${columns.join(", ")}` });
  strip.style.aspectRatio = columns.length;
  strip.style.backgroundImage = `url("${folderOf(row)}/views/instances.jpg")`;
  strip.style.backgroundPositionY = `${(100 * position) / (pictured.instances.length - 1 || 1)}%`;
  const heads = make("div", { className: "strip-heads note" }, columns.map((name) => make("span", {}, name !== "parts" || parts.length ? name : "")));
  const scores = Object.entries(INSTANCE_SCORES).filter(([name]) => instance[name] != null);
  const caption = make(
    "figcaption",
    {},
    make("div", {}, make("b", {}, instance.instance), scores.map(([name, column]) => make("span", { title: explain(column) }, ` · ${name} ${figure(instance[name])}`))),
    worstBy && chip(`worst ${worstBy}`, "worst"),
    make("div", {}, present([instance.reference, instance.treatment, instance.materials]).join(" · ")),
    make("div", {}, parts.map(({ name, color }) => colorKey(name, color))),
  );
  const pictures = make("div", {}, heads, strip);
  pictures.style.flexBasis = `${300 * columns.length}px`;
  return make("figure", { className: worstBy ? "object worst" : "object" }, pictures, caption);
}

function objectsSection(row, { instances, pictured }) {
  const objects = (pictured.instances ?? []).map((number, position) => ({ instance: instances[number], position, parts: pictured.parts?.[position] ?? [] }));
  if (!objects.length) return null;
  const scores = Object.keys(INSTANCE_SCORES).filter((name) => objects.some(({ instance }) => instance[name] != null));
  const list = cards("objects", []);

  function showWorstFirst(score) {
    const sign = data.scores[score]?.better === "lower" ? -1 : 1;
    const merit = ({ instance }) => (instance[score] == null ? Number.MAX_VALUE : sign * instance[score]);
    const ordered = objects.toSorted((a, b) => merit(a) - merit(b));
    list.replaceChildren(...ordered.map((object, rank) => objectCard(row, object, pictured, rank === 0 && objects.length > 1 && score)));
  }

  // dino_i also compares shapes, so it would put a perfect floor or rug, beside its swatch, first.
  const usual = scores.find((name) => name !== "dino_i") ?? scores[0];
  const first = scores.find((name) => INSTANCE_SCORES[name] === sortColumn()) ?? usual;
  showWorstFirst(first);
  const order = scores.length > 0 && make("p", {}, "Worst first, by ", select("Score", scores, first, showWorstFirst));
  return section("Each object beside its reference", order, list, row.unreferenced && note(`Without a reference: ${row.unreferenced}`));
}

function otherLooks(row) {
  const looks = rows.filter((other) => roomKey(other) === roomKey(row));
  return looks.length > 1 && section("Looks of this room", lookCards(looks.slice(0, LOOKS_SHOWN)));
}

function distillation(row, { progress, losses: { step, ...curves } }) {
  const pictures = progress.map((name) => pictureCard(`${folderOf(row)}/progress/${name}`, `step ${+name.match(/\d+/)[0]}`));
  const drawn = Object.entries(curves).filter(([, values]) => values.some((value) => value != null));
  const plots = drawn.map(([name, values]) => linePlot(name, step.map(Math.round), new Map([[name, values]])));
  return [
    pictures.length > 0 && section("During distillation", cards("small square", pictures)),
    plots.length > 0 && section("Size of each gradient, and the LoRA's error, by step", cards("plots", plots)),
  ];
}

function sceneDetails(row, details) {
  // Version 0.1 did not list a row's files, and always wrote these.
  const files = details.files ?? (row.preset === "external" ? [] : ["scene.glb", "scene.obj", "albedo.png"]);
  const isMesh = (name) => name.startsWith("scene.");
  const ordered = files.toSorted((a, b) => isMesh(b) - isMesh(a) || a.localeCompare(b));
  const links = [...ordered, "scores.json", "provenance.json"].map((name) => fileLink(row, name));
  const hasPreviews = "instances" in details.pictured; // not so with previews=none
  return [
    make("p", { className: "bar" }, hasPreviews && files.includes("scene.glb") && walkButton(row, details), make("span", { className: "files" }, links, logLink(row))),
    !hasPreviews && note("This row was run with previews=none, so it has no pictures and no 3D view."),
    hasPreviews && cards("views", CAMERAS.slice(0, details.pictured.cameras?.length).map((camera) => pictureCard(overviewOf(row, camera), `View ${camera}`))),
    objectsSection(row, details),
    otherLooks(row),
    distillation(row, details),
    hasPreviews && files.includes("albedo.png") && section("Atlas", cards("square", pictureCard(`${folderOf(row)}/views/atlas.jpg`, "albedo.png, reduced"))),
  ];
}

function sceneView(row) {
  const title = make("h2", {}, row.id, " ", chip(row.status, row.status), flagsOf(row).map(flagChip));
  const page = make("div", { className: "page", id: "scene" }, sceneNavigation(row), title, rowFacts(row));
  const add = (...children) => page.append(...present(children));
  if (row.status !== "ok") {
    add(make("p", { className: isUnfinished(row) ? "" : "error" }, row.error), row.status !== "waiting" && make("p", {}, logLink(row)), otherLooks(row));
    return page;
  }
  const scroll = savedScroll(); // now, since the page is too short for it until the details come
  const script = make("script", { src: `${folderOf(row)}/views/details.js` });
  script.onerror = () => add(make("p", { className: "error" }, `scenes/${row.id} is missing.`));
  script.onload = () => {
    add(sceneDetails(row, script.details));
    if (page.isConnected) byId("main").scrollTo(...scroll);
  };
  add(script);
  return page;
}
