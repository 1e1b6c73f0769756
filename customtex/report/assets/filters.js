// The controls that write a filter for the reader: a chip for each status and flag, and a form.
const SUGGESTIONS = 200;
const COMPARISON_WORDS = [["=", "is"], [":", "contains"], [">", "is above"], ["<", "is below"]];

function filterChip(column, value, number, kind) {
  const term = `${column}=${quoted(value)}`;
  const terms = termsOf(place.filter).map(([whole]) => whole);
  const isOn = terms.includes(term);
  // A row has only one status, so one status takes another's place.
  const others = terms.filter((other) => other !== term && !(column === "status" && other.startsWith("status=")));
  const onclick = () => adjust({ filter: (isOn ? others : [...others, term]).join(" ") });
  return make("button", { id: `chip-${term}`, className: `chip ${kind}`, title: data.flags[value] ?? "", ariaPressed: String(isOn), onclick }, `${number.toLocaleString("en")} ${value}`);
}

function showChips() {
  const statuses = [...groupBy(rows, (row) => row.status)].sort();
  const flags = [...groupBy(rows.flatMap(flagsOf), String)].sort();
  byId("chips").replaceChildren(
    ...statuses.map(([status, members]) => filterChip("status", status, members.length, status)),
    ...flags.map(([flag, members]) => filterChip("flags", flag, members.length, "flag")),
  );
}

function buildFilterForm() {
  const menu = byId("add-filter");
  const column = select("Column", [...new Set([...scoreColumns, ...data.ownColumns, ...allColumns])], null, suggest);
  const comparison = select("Comparison", COMPARISON_WORDS);
  const value = make("input", { ariaLabel: "Value", required: true });
  const suggestions = make("datalist", { id: "suggestions" });
  value.setAttribute("list", suggestions.id);

  function suggest(name) {
    const cells = rows.flatMap((row) => row[name] ?? []);
    const distinct = isNumeric(name) ? [] : [...new Set(cells)].slice(0, SUGGESTIONS);
    suggestions.replaceChildren(...distinct.map((cell) => make("option", { value: cell })));
    value.placeholder = isNumeric(name) ? `median ${figure(quantile(cells, 0.5))}` : "";
    if (isScore(name)) comparison.value = data.scores[name].better === "lower" ? ">" : "<";
    else comparison.value = "=";
  }

  const form = menu.querySelector("form");
  form.append(column, comparison, value, suggestions, make("button", { className: "primary" }, "Add"));
  menu.ontoggle = () => menu.open && suggest(column.value);
  form.onsubmit = (event) => {
    event.preventDefault();
    menu.open = false;
    adjust({ filter: `${place.filter} ${quoted(column.value)}${comparison.value}${quoted(value.value)}`.trim() });
    value.value = "";
  };
}
