// What each score means, how it is spread over the run, and why any is missing.
const BINS = 24;

function quantile(values, share) {
  const sorted = Float64Array.from(values).sort();
  const place = share * (sorted.length - 1);
  const below = sorted[Math.floor(place)];
  return below + (place % 1) * (sorted[Math.ceil(place)] - below);
}

function histogram(name, values) {
  const [element, pen] = canvas(6 * BINS, 32, `Histogram of ${name}`);
  const low = quantile(values, 0);
  const span = quantile(values, 1) - low || 1;
  const bins = groupBy(values, (value) => Math.min(BINS - 1, Math.floor((BINS * (value - low)) / span)));
  const tallest = Math.max(...[...bins.values()].map((bin) => bin.length));
  pen.fillStyle = COLORS[0];
  for (const [bin, members] of bins) pen.fillRect(6 * bin, 32, 5, -Math.max(1, (32 * members.length) / tallest));
  return element;
}

function scoreCells(name) {
  const { better, leads } = data.scores[name];
  const values = rows.flatMap((row) => row[name] ?? []);
  const range = [0, 0.5, 1].map((share) => figure(quantile(values, share))).join(" / ");
  const tenth = better === "lower" ? `${name}>=${quantile(values, 0.9)}` : `${name}<=${quantile(values, 0.1)}`;
  const worst = address({ view: "gallery", filter: tenth, sort: better === "lower" ? `-${name}` : name, page: "1" });
  return [make(leads ? "b" : "span", {}, name), explain(name), range, histogram(name, values), make("a", { href: worst }, "Worst\u00a0tenth")];
}

function scoresView() {
  const missing = Object.entries(data.scores).filter(([name, score]) => !scoreColumns.includes(name) && score.reason);
  const computed = section(
    "Scores",
    make("p", {}, "Those in bold tell a good texture from a bad one: they rank artists' textures above both a flat fill and shuffled references."),
    plainTable(["score", "meaning", "least / median / most", "spread", ""], scoreColumns.map(scoreCells)),
  );
  const reasons = plainTable(["score", "meaning", "reason"], missing.map(([name, score]) => [name, explain(name), score.reason]));
  const flags = section("Flags", plainTable(["flag", "meaning"], Object.entries(data.flags)));
  return make("div", { className: "page", id: "scores" }, computed, missing.length > 0 && section("Not computed", reasons), flags);
}
