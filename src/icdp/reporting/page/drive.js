// One planner's drive through one scenario, at any time between its samples.

const EGO = { speed: 3, acceleration: 4 }; // after x, y and heading
const [TRACK, SAMPLE] = [0, 1]; // a box goes on with x, y, heading, length and width

/** The sample at or before a time, and how far the time is towards the next. */
function sampleAt(drive, time) {
  const sample = Math.max(drive.time.findLastIndex((t) => t <= time + 1e-6), 0);
  const span = (drive.time[sample + 1] ?? Infinity) - drive.time[sample];
  return [sample, clamp((time - drive.time[sample]) / span, 0, 1)];
}

function poseBetween([x, y, heading], [x2, y2, heading2], share) {
  const turn = Math.atan2(Math.sin(heading2 - heading), Math.cos(heading2 - heading));
  return [x + share * (x2 - x), y + share * (y2 - y), heading + share * turn];
}

const poseAt = (poses, [sample, share]) => poseBetween(poses[sample], poses[sample + 1] ?? poses[sample], share);

function drawDrive(stage, drive, time, colour) {
  const at = sampleAt(drive, time);
  const [sample] = at;
  drawLights(stage, drive, sample);
  stage.line(drive.human, { stroke: COLOURS.human, width: 1.3, dash: [1, 5], alpha: 0.8 });
  stage.line(drive.ego.slice(0, sample + 1), { stroke: colour, width: 2, alpha: 0.35 });
  drawBoxes(stage, drive, at);
  stage.car(poseAt(drive.human, at), drive.vehicle, { stroke: COLOURS.human, width: 1.2, dash: [4, 4], alpha: 0.8 });
  const plan = drive.plans[sample] ?? [];
  stage.line(plan, { stroke: colour, width: 2.5 });
  for (const point of plan) stage.dot(point, 2.4, { fill: "#fff", stroke: colour, width: 1.3 });
  stage.car(poseAt(drive.ego, at), drive.vehicle, { fill: colour, stroke: COLOURS.human });
}

/** Shape as well as colour tells them apart: a stop has a bar across the lane. */
function drawLights(stage, drive, now) {
  for (const [sample, signal, state] of drive.lights) {
    if (sample !== now) continue;
    const [line, light] = [drive.signals[signal], DATA.lights[state]];
    const [[x, y], [x2, y2]] = line;
    const stroke = COLOURS[light];
    stage.line(line, { stroke, width: 1.3, dash: light === "green" ? [] : [3, 5], alpha: 0.45 });
    if (light === "green") continue;
    const half = 1.4 / Math.hypot(x2 - x, y2 - y);
    stage.line([-half, half].map((side) => [x - side * (y2 - y), y + side * (x2 - x)]), { stroke, width: 4 });
  }
}

function drawBoxes(stage, drive, [sample, share]) {
  drive.boxes.forEach((box, row) => {
    if (box[SAMPLE] !== sample) return;
    const following = drive.boxes[row + 1];
    const next = following?.[TRACK] === box[TRACK] && following[SAMPLE] === sample + 1 ? following : box;
    const hit = drive.hit.some(([track, from]) => track === box[TRACK] && from <= sample);
    const style = hit
      ? { fill: COLOURS.failure, stroke: COLOURS.human, width: 2.5 }
      : { fill: colourOfKind(drive.kinds[box[TRACK]]) };
    stage.box(poseBetween(box.slice(2), next.slice(2), share), box[5], box[6], style);
  });
}

/** What the plots beneath a replay show. */
const SIGNALS = [
  { id: "speed", of: (drive, who = "ego") => drive[who].map((state) => state[EGO.speed]), least: [0, 2], human: true },
  {
    id: "acceleration",
    of: (drive, who = "ego") => drive[who].map((state) => state[EGO.acceleration]),
    least: [-1, 1],
    human: true,
  },
  {
    id: "ttc",
    of: (drive) => drive.ttc.map((seconds) => (seconds < 0 ? null : seconds)),
    least: [0, 3],
    limits: [{ y: DATA.leastTtc, label: `limit ${DATA.leastTtc} s` }],
  },
];
