// The training view: one run's moments and data, and every run's curves.

const CURVES = {
  "loss/actor": "Actor's loss",
  "loss/critic": "Critic's loss",
  "value/q": "Value of the logged plans, Q",
  "value/replayed": "Value of the candidates in replay",
  "value/failing": "Share of candidates that fail in replay",
  "loss/ego_classifier": "Ego classifier's loss",
  "loss/joint_classifier": "Joint classifier's loss",
  "shift/push_squared": "Mean square push of the guidance",
  "shift/delta_e": "Mean ego shift",
  "shift/delta_i": "Mean interaction shift",
};
const CHANCE = { y: Math.LN2, label: "chance" };

let runs = null;

async function showTraining({ run: name }) {
  if (!runs) setUpMoments();
  runs ??= await unpack("runs");
  const run = runs.find((run) => run.name === name) ?? runs.find((run) => run.moments.length) ?? runs[0];
  offer(byId("run-choice"), runs.map(({ name }) => [name, name]), run.name);
  byId("run-choice").hidden = runs.length < 2;
  byId("run-choice").onchange = ({ target }) => (location.hash = address("training", { run: target.value }));
  byId("run-facts").textContent = run.facts;
  byId("moment-figures").textContent = run.figures;
  byId("no-moments").hidden = run.moments.length > 0;
  showMoments(run.moments);
  showMix(run.mix);
  drawCurves();
}

function drawTraining() {
  if (!runs) return;
  drawMoment();
  drawCurves();
}

function drawCurves() {
  const drawn = Object.keys(CURVES).filter((key) => runs.some((run) => run.curves[key]));
  const frames = drawn.map(() => html("div", { class: "plot" }));
  const figures = drawn.map((key, i) => html("figure", {}, html("figcaption", {}, CURVES[key]), frames[i]));
  byId("curves").replaceChildren(...(drawn.length ? figures : ["No curves were found beside the checkpoint."]));
  byId("curve-legend").replaceChildren(...runs.map((run) => html("span", {}, plannerLabel(run))));
  drawn.forEach((key, i) => {
    const lines = runs.filter((run) => run.curves[key]).map((run) => ({ points: run.curves[key], colour: run.colour }));
    const limits = key.endsWith("classifier") ? [CHANCE] : [];
    // The first few losses dwarf the rest, so they may run off the top.
    const settled = lines.flatMap(({ points }) => points.slice(points.length / 30).map(([, y]) => y));
    const yRange = extent([...settled, ...limits.map(({ y }) => y)], 0.12);
    const within = ([x, y]) => [x, y === clamp(y, ...yRange) ? y : null];
    for (const line of lines) line.points = line.points.map(within);
    plot(frames[i], { lines, limits, yRange, xRange: extent(lines.flatMap(({ points }) => points.map(([x]) => x))) });
  });
}

function showMix(mix) {
  const total = mix.reduce((sum, [, count]) => sum + count, 0);
  const longTailed = mix.some(([, count]) => count < mix[0][1] / 100);
  const length = longTailed ? Math.log1p : Number;
  const row = ([type, count]) => {
    const style = `--share: ${length(count) / length(mix[0][1])}`;
    const share = html("span", { class: "quiet" }, `${fixed((100 * count) / total)} %`);
    const bar = html("span", { class: "bar", style }, html("span", {}, count.toLocaleString("en")));
    return html("li", {}, html("span", {}, spaced(type)), bar, share);
  };
  const scale = longTailed ? " The scale is logarithmic." : "";
  byId("mix-total").textContent = mix.length
    ? `${counted(total, "transition")} of ${counted(mix.length, "type")}.${scale}`
    : "No record of the data was found beside the checkpoint.";
  byId("mix").replaceChildren(...mix.map(row));
}
