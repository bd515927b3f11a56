// The replay view: one or two planners side by side, with one clock and one camera.

const HOME = { zoom: 1, pan: [0, 0] };
const VIEW_METRES = 48; // across the shorter side of a pane, before zooming

const player = { scenario: null, film: null, panes: [], plots: [], time: 0, end: 0, playing: false, ...HOME };

async function showReplay({ token, mode, planner, beside, t }) {
  const fits = (scenario) => (token ? scenario.token === token : scenario.replay != null);
  const scenario = DATA.scenarios.find((scenario) => fits(scenario) && (!mode || scenario.mode === mode));
  Object.assign(player, { scenario, film: null, panes: [], playing: false, ...HOME });
  byId("replay-title").textContent = scenario ? spaced(scenario.type) : "No replay";
  const names = scenario ? [DATA.modes[scenario.mode], scenario.log, scenario.token] : [];
  byId("replay-name").textContent = names.join(" · ");
  byId("player").hidden = scenario?.replay == null;
  byId("no-replay").hidden = scenario?.replay != null;
  if (scenario?.replay == null) return explainMissing(scenario, token);

  const film = await unpack(`replay-${scenario.replay}`);
  if (player.scenario !== scenario) return;
  const drives = film.drives.toSorted((a, b) => cellOf(a).score - cellOf(b).score);
  const named = (name) => drives.find((drive) => DATA.planners[drive.planner].name === name);
  const first = named(planner) ?? drives[0];
  const second = beside === "" ? null : (named(beside) ?? drives.findLast((drive) => drive !== first));
  Object.assign(player, { film, time: Number(t) || 0, end: Math.max(...drives.map((drive) => drive.time.at(-1))) });
  byId("scrub").max = player.end;
  showPanes(first, second);
}

const cellOf = (drive) => player.scenario.cells.find((cell) => cell.planner === drive.planner);

function explainMissing(scenario, token) {
  const parts = [];
  if (!scenario) parts.push(token ? `This report has no scenario ${token}.` : "This report holds no replay.");
  else if (scenario.cells.every((cell) => DATA.planners[cell.planner].foreign)) {
    parts.push("The devkit's result files hold scores alone, so there is nothing to play.");
  } else {
    parts.push("This replay was left out to keep the file small. To add it, run this where the results are:");
    parts.push(html("pre", {}, `${DATA.command} --replay ${scenario.token}`));
  }
  const verdicts = (scenario?.cells ?? []).map((cell) =>
    html("div", { class: "pane" }, paneTitle(cell, DATA.planners[cell.planner].name), causeList(cell, null)),
  );
  byId("no-replay").replaceChildren(html("div", { class: "empty" }, parts), html("div", { class: "panes" }, verdicts));
}

function paneTitle(cell, name) {
  const run = cell.run && html("span", { class: "quiet" }, `worst run: ${cell.run}`);
  const score = html("b", {}, fixed(cell.worst ?? cell.score));
  return html("h3", {}, swatch(DATA.planners[cell.planner].colour), name, run, score);
}

function causeList(cell, jump) {
  const item = ({ text, time, lost }) => {
    const words = jump && time != null ? html("button", { class: "link", onclick: () => jump(time) }, text) : text;
    const cost = html("span", { class: "lost" }, lost ? fixed(-lost) : "also");
    return html("li", { class: !lost && "quiet" }, cost, words);
  };
  const none = html("li", { class: "quiet" }, "No points lost.");
  const style = `--colour: ${DATA.planners[cell.planner].colour}`;
  return html("ul", { class: "causes", style }, cell.causes.length ? cell.causes.map(item) : none);
}

function showPanes(...drives) {
  const names = player.film.drives.map((drive, i) => [i, DATA.planners[drive.planner].name]);
  offer(byId("first-planner"), names, player.film.drives.indexOf(drives[0]));
  offer(byId("second-planner"), [[-1, "nothing"], ...names], player.film.drives.indexOf(drives[1]));
  byId("planner-choice").hidden = names.length < 2;
  player.panes = drives.filter(Boolean).map((drive) => {
    const { name, colour } = DATA.planners[drive.planner];
    const canvas = html("canvas", { role: "img", "aria-label": `${name} from above` });
    const node = html("div", { class: "pane" }, paneTitle(cellOf(drive), name), canvas);
    steerCamera(canvas);
    return { drive, name, colour, node, stage: new Stage(canvas) };
  });
  byId("panes").replaceChildren(...player.panes.map(({ node }) => node));
  byId("verdicts").replaceChildren(...player.panes.map(({ drive }) => causeList(cellOf(drive), pauseAt)));
  drawReplay();
}

function drawReplay() {
  if (!player.film) return;
  const { panes, end } = player;
  const marks = panes.flatMap(({ drive, colour }) => failureTimes(drive).map((x) => ({ x, colour })));
  const longest = panes.reduce((a, b) => (b.drive.time.length > a.drive.time.length ? b : a)).drive;
  player.plots = SIGNALS.map(({ id, of, least, human, limits }) => {
    const timed = (drive, who) => of(drive, who).map((value, sample) => [drive.time[sample], value]);
    const lines = panes.map(({ drive, colour }) => ({ points: timed(drive), colour }));
    if (human) lines.unshift({ points: timed(longest, "human"), colour: COLOURS.human, dashed: true });
    const yRange = extent([...least, ...lines.flatMap(({ points }) => points.map(([, y]) => y ?? 0))], 0.04);
    return plot(byId(`plot-${id}`), { lines, marks, limits, yRange, xRange: [0, end || 1], unit: " s" });
  });
  const flag = ({ x, colour }) => html("i", { style: `left: ${(100 * x) / end}%; --colour: ${colour}` });
  byId("scrub-marks").replaceChildren(...marks.map(flag));
  seek(player.time);
}

const failureTimes = (drive) => cellOf(drive).causes.flatMap(({ time, lost }) => (lost && time != null ? [time] : []));

function seek(time) {
  player.time = clamp(time, 0, player.end);
  for (const { drive, stage, colour } of player.panes) {
    const { clientWidth, clientHeight } = stage.canvas;
    const [x, y] = poseAt(drive.ego, sampleAt(drive, player.time));
    const scale = (player.zoom * Math.min(clientWidth, clientHeight)) / VIEW_METRES;
    stage.look([x + player.pan[0], y + player.pan[1]], scale);
    stage.map(player.film.ground);
    drawDrive(stage, drive, player.time, colour);
    stage.scaleBar();
  }
  SIGNALS.forEach(({ id, of }, i) => {
    player.plots[i].moveCursor(player.time);
    const reading = ({ drive, colour }) => {
      const value = of(drive)[sampleAt(drive, player.time)[0]];
      return [swatch(colour), value == null ? "–" : fixed(value)];
    };
    byId(`now-${id}`).replaceChildren(...player.panes.flatMap(reading));
  });
  byId("scrub").value = player.time;
  byId("clock").textContent = `${fixed(player.time)} s`;
  byId("play").textContent = player.playing ? "Pause" : "Play";
}
