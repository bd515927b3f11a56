// Playing, scrubbing and the camera, by pointer and by keyboard.

const STEP_S = 0.1;
const ZOOM_STEP = 1.25;

const KEYS = {
  " ": togglePlaying,
  ArrowLeft: (event) => pauseAt(player.time - (event.shiftKey ? 1 : STEP_S)),
  ArrowRight: (event) => pauseAt(player.time + (event.shiftKey ? 1 : STEP_S)),
  Home: () => pauseAt(0),
  End: () => pauseAt(player.end),
  f: nextFailure,
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  0: () => moveCamera(HOME),
  n: () => neighbour(1),
  p: () => neighbour(-1),
};

function setUpControls() {
  const clicks = { play: " ", "zoom-in": "+", "zoom-out": "-", "zoom-home": 0, next: "n", previous: "p" };
  for (const [id, key] of Object.entries(clicks)) byId(id).addEventListener("click", KEYS[key]);
  byId("scrub").addEventListener("input", (event) => pauseAt(Number(event.target.value)));
  byId("copy-link").addEventListener("click", copyLink);
  byId("planner-choice").addEventListener("change", () => {
    showPanes(...["first-planner", "second-planner"].map((id) => player.film.drives[byId(id).value]));
    keepAddress();
  });
  SIGNALS.forEach(({ id }, i) => onDrag(byId(`plot-${id}`), (event) => pauseAt(player.plots[i].xAt(event.clientX))));
  addEventListener("keydown", (event) => {
    const taken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select");
    const pressing = event.key === " " && event.target.matches("button:focus-visible:not(#play)");
    if (byId("view-replay").hidden || !player.film || taken || pressing || !KEYS[event.key]) return;
    event.preventDefault();
    KEYS[event.key](event);
  });
}

function togglePlaying() {
  if (player.playing) return pauseAt(player.time);
  if (player.time >= player.end) player.time = 0;
  const turn = (player.playing = Symbol("one stretch of playing"));
  let before = performance.now();
  requestAnimationFrame(function frame(now) {
    if (player.playing !== turn) return;
    seek(player.time + (Math.max(now - before, 0) / 1000) * byId("rate").value);
    before = now;
    if (player.time < player.end) requestAnimationFrame(frame);
    else pauseAt(player.end);
  });
}

function pauseAt(time) {
  player.playing = false;
  // Samples are only about 0.1 s apart, and a failure at "6.2 s" must show the very sample at which it happened.
  const times = player.panes.flatMap(({ drive }) => drive.time);
  seek(times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a)));
  keepAddress();
}

function nextFailure() {
  const times = player.panes.flatMap(({ drive }) => failureTimes(drive)).sort((a, b) => a - b);
  if (times.length) pauseAt(times.find((time) => time > player.time + STEP_S / 2) ?? times[0]);
}

/** The next replay in the order of the scenario table, within its filters. */
function neighbour(step) {
  const playable = (rows) => rows.filter((scenario) => scenario.replay != null || scenario === player.scenario);
  const rows = playable(table.rows.includes(player.scenario) ? table.rows : DATA.scenarios);
  const scenario = rows.at((rows.indexOf(player.scenario) + step) % rows.length);
  if (scenario) location.hash = replayAddress(scenario);
}

function moveCamera(change) {
  Object.assign(player, change);
  seek(player.time);
}

function zoomBy(factor) {
  moveCamera({ zoom: clamp(player.zoom * factor, 0.2, 8) });
}

function steerCamera(canvas) {
  let before;
  onDrag(canvas, (event) => {
    const [[x, y], { scale }] = [player.pan, player.panes[0].stage];
    if (event.type === "pointermove") {
      moveCamera({ pan: [x - (event.clientX - before.clientX) / scale, y + (event.clientY - before.clientY) / scale] });
    }
    before = event;
  });
  const onWheel = (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 400));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

function onDrag(node, act) {
  node.addEventListener("pointerdown", (event) => {
    node.setPointerCapture(event.pointerId);
    act(event);
  });
  node.addEventListener("pointermove", (event) => node.hasPointerCapture(event.pointerId) && act(event));
}

function presentAddress() {
  const [first, second] = player.panes;
  return replayAddress(player.scenario, { planner: first.name, beside: second?.name ?? "", t: player.time });
}

/** Browsers limit how often the address may change, so it follows once the scrubbing rests. */
function keepAddress() {
  const [from, to] = [location.hash, presentAddress()];
  clearTimeout(player.timer);
  player.timer = setTimeout(() => location.hash === from && history.replaceState(null, "", to), 150);
}

async function copyLink({ target }) {
  pauseAt(player.time);
  const link = new URL(presentAddress(), location).href;
  try {
    await navigator.clipboard.writeText(link);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy link"), 1500);
  } catch {
    prompt("The link to this moment", link);
  }
}
