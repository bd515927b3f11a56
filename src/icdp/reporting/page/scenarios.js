// The table of scenarios: sorting and filtering. Its filters are kept in the address, so a link can carry them.

const CAUSES_SHOWN = 4; // in a row, those of the planners that did worst
const ROWS_AT_ONCE = 100;
const FILTERS = ["search", "mode", "type", "planner", "lost", "replays"];

const table = { sort: "worst", descending: false, limit: ROWS_AT_ONCE, rows: DATA.scenarios };
const filter = (name) => byId(`filter-${name}`);

function setUpScenarios() {
  const types = [...new Set(DATA.scenarios.map((scenario) => scenario.type))].sort();
  offer(filter("mode"), [["", "All modes"], ...Object.entries(DATA.modes)]);
  offer(filter("type"), [["", "All types"], ...types.map((type) => [type, spaced(type)])]);
  offer(filter("planner"), [["", "All planners"], ...DATA.planners.map(({ name }) => [name, name])]);
  offer(filter("lost"), [["", "Any outcome"], ...Object.entries(DATA.metrics).map(([k, v]) => [k, `Lost on: ${v}`])]);
  offer(filter("replays"), [["", "With or without replay"], ["kept", "With a replay"]]);
  for (const name of FILTERS) {
    filter(name).addEventListener("input", () => {
      const settings = Object.fromEntries(FILTERS.map((name) => [name, filter(name).value || null]));
      history.replaceState(null, "", address("scenarios", settings));
      showScenarios(settings);
    });
  }
  byId("more-rows").addEventListener("click", () => {
    table.limit *= 4;
    drawTable();
  });
}

function showScenarios(settings) {
  for (const name of FILTERS) filter(name).value = settings[name] ?? "";
  table.limit = ROWS_AT_ONCE;
  drawTable();
}

/** A scenario's cells that count under the planner filter, worst first. */
function cellsOf(scenario, only = filter("planner").value) {
  const cells = scenario.cells.filter((cell) => !only || DATA.planners[cell.planner].name === only);
  return cells.sort((a, b) => a.score - b.score);
}

function rowFilter() {
  const [search, mode, type, planner, lost, replays] = FILTERS.map((name) => filter(name).value);
  const words = spaced(search).toLowerCase().split(/\s+/);
  return (scenario) => {
    const cells = cellsOf(scenario, planner);
    const causes = cells.flatMap((cell) => cell.causes);
    const text = [scenario.token, scenario.log, scenario.type, ...causes.map((cause) => cause.text)].join(" ");
    const plain = spaced(text).toLowerCase();
    return (
      cells.length > 0 &&
      (!mode || scenario.mode === mode) &&
      (!type || scenario.type === type) &&
      (!lost || causes.some((cause) => cause.metric === lost)) &&
      (!replays || scenario.replay != null) &&
      words.every((word) => plain.includes(word))
    );
  };
}

/** Each has a `value` to sort by, which is null where there is none. */
function columns() {
  const scoreOf = (scenario, planner) => scenario.cells.find((cell) => cell.planner === planner)?.score ?? null;
  const gapOf = (scenario, cells = cellsOf(scenario, "")) => (cells[1] ? cells.at(-1).score - cells[0].score : null);
  const meanOf = (cells) => cells.reduce((sum, cell) => sum + cell.score, 0) / cells.length;
  const number = (key, label, value, draw) => ({ key, label, value, draw, kind: "number" });
  return [
    { key: "name", label: "Scenario", value: (s) => `${s.log} ${s.token}`, draw: nameOf },
    { key: "type", label: "Type", value: (s) => s.type, draw: (s) => [spaced(s.type), small(DATA.modes[s.mode])] },
    ...DATA.planners.map((planner, i) =>
      number(`planner ${i}`, plannerLabel(planner), (s) => scoreOf(s, i), (s) => scoreChip(scoreOf(s, i))),
    ),
    ...(DATA.planners.length > 1 ? [number("gap", "Gap", gapOf, (s) => gapOf(s)?.toFixed(1) ?? "–")] : []),
    { key: "worst", label: "Points lost, and why", value: (s) => meanOf(cellsOf(s)), draw: causesOf, kind: "why" },
  ];
}

const small = (text) => html("small", {}, text);
const replayAddress = (scenario, more) => address("replay", { token: scenario.token, mode: scenario.mode, ...more });

function nameOf(scenario) {
  const kind = scenario.replay == null ? "token" : "token playable";
  return [html("a", { href: replayAddress(scenario), class: kind }, scenario.token), small(scenario.log)];
}

function scoreChip(score) {
  return score == null ? "–" : html("span", { class: "chip", style: `--loss: ${1 - score / 100}` }, fixed(score));
}

/** Each planner's greatest loss. The replay lists them all. */
function causesOf(scenario) {
  const lost = filter("lost").value;
  const lines = cellsOf(scenario).flatMap(({ planner, causes }) => {
    const cause = causes.find((cause) => !lost || cause.metric === lost);
    if (!cause) return [];
    const { name, colour } = DATA.planners[planner];
    const href = scenario.replay != null && replayAddress(scenario, { planner: name, t: cause.time });
    const others = causes.length > 1 && html("span", { class: "quiet" }, ` +${causes.length - 1} more`);
    const title = `${name}: ${causes.map(({ text }) => text).join("; ")}`;
    return html("div", { title }, swatch(colour), html(href ? "a" : "span", { href }, cause.text), others);
  });
  if (lines.length > CAUSES_SHOWN + 1) {
    return [...lines.slice(0, CAUSES_SHOWN), small(`and ${lines.length - CAUSES_SHOWN} more planners`)];
  }
  return lines.length ? lines : html("span", { class: "quiet" }, "none");
}

function sortedRows(column) {
  const rows = DATA.scenarios.filter(rowFilter()).map((scenario) => [column.value(scenario), scenario]);
  const sign = table.descending ? -1 : 1;
  rows.sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
  return rows.map(([, scenario]) => scenario);
}

function heading({ key, label, kind }) {
  const sorted = key === table.sort;
  const onclick = () => {
    Object.assign(table, { sort: key, descending: sorted ? !table.descending : key === "gap" });
    drawTable();
    byId("scenario-table").querySelector("[aria-sort] button").focus();
  };
  const order = sorted && (table.descending ? "descending" : "ascending");
  return html("th", { class: kind, "aria-sort": order }, html("button", { onclick }, label));
}

function drawTable() {
  const all = columns();
  table.rows = sortedRows(all.find(({ key }) => key === table.sort));
  const shown = table.rows.slice(0, table.limit);
  const row = (scenario) => html("tr", {}, all.map(({ draw, kind }) => html("td", { class: kind }, draw(scenario))));
  byId("scenario-table").replaceChildren(
    html("thead", {}, html("tr", {}, all.map(heading))),
    html("tbody", {}, shown.map(row)),
  );
  byId("row-count").textContent = table.rows.length
    ? `${table.rows.length.toLocaleString("en")} of ${counted(DATA.scenarios.length, "row")}`
    : "No scenario passes these filters.";
  byId("more-rows").hidden = shown.length === table.rows.length;
}
