// What each score means, how it is spread over the run, and why any is missing.
const BINS = 24;

function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.round(share * (values.length - 1))];
}

function median(values) {
  const sorted = Float64Array.from(values).sort();
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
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
  const range = [quantile(values, 0), median(values), quantile(values, 1)].map((value) => figure(value)).join(" / ");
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
