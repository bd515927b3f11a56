// Logged moments, each with the plans that the actor samples there, coloured by what its three judges say.

const JUDGES = ["value", "delta_e", "delta_i"];
const AHEAD_IS_UP = Math.PI / 2;
const LEAST_SHIFT_RANGE = 1; // so that shifts which differ by next to nothing get next to the same colour

const audit = { moments: [], moment: null, plan: 0, step: Infinity };

function setUpMoments() {
  byId("moment-time").addEventListener("input", ({ target }) => {
    audit.step = Number(target.value);
    drawMoment();
  });
}

function showMoments(moments) {
  audit.moments = moments;
  byId("moments").hidden = !moments.length;
  const button = (moment, i) => html("button", { onclick: () => chooseMoment(i) }, String(i + 1));
  const group = (label, picked) => {
    const buttons = moments.map(button).filter((_, i) => moments[i].picked === picked);
    return buttons.length ? [html("span", { class: "quiet" }, label), html("span", { class: "joined" }, buttons)] : [];
  };
  byId("moment-choice").replaceChildren(...group("Picked", true), ...group("At random", false));
  if (moments.length) chooseMoment(0);
}

function chooseMoment(number) {
  const moment = (audit.moment = audit.moments[number]);
  byId("moment-choice").querySelectorAll("button").forEach((button, i) => (button.ariaPressed = i === number));
  byId("moment-name").textContent = [spaced(moment.type), moment.log, `${fixed(moment.time)} s`].join(" · ");
  audit.step = byId("moment-time").max = moment.logged.length - 1;
  byId("moment-time").value = audit.step;
  choosePlan(moment.tempting);
}

function choosePlan(number) {
  audit.plan = number;
  drawMoment();
}

/** A function from a judge's figure to its colour, with the range that it spans. */
function colourScale(judge) {
  const figures = audit.moment.plans.map((plan) => plan[judge]);
  const [low, high] = judge === "value" ? extent(figures) : [0, Math.max(LEAST_SHIFT_RANGE, ...figures)];
  const stops = COLOURS[judge === "value" ? "value_scale" : "charge_scale"];
  const colour = (figure) => {
    const place = clamp((figure - low) / (high - low), 0, 0.999) * (stops.length - 1);
    return `color-mix(in oklab, ${stops[Math.floor(place) + 1]} ${100 * (place % 1)}%, ${stops[Math.floor(place)]})`;
  };
  return { low, high, stops, colour };
}

function drawMoment() {
  if (!audit.moment) return;
  const scales = JUDGES.map(colourScale);
  JUDGES.forEach((judge, i) => {
    const { low, high, stops, colour } = scales[i];
    const ramp = html("i", { style: `background: linear-gradient(to right in oklab, ${stops})` });
    byId(`scale-${judge}`).replaceChildren(fixed(low), ramp, fixed(high));
    drawPlans(new Stage(byId(`canvas-${judge}`)), judge, colour);
  });
  listPlans(scales);
  byId("moment-clock").textContent = `+${fixed((audit.step + 1) * STEP_S)} s`;
  byId("moment-story").textContent = story(audit.moment.plans, audit.plan);
}

function drawPlans(stage, judge, colour) {
  const { moment, step } = audit;
  const ends = [[0, 0], ...[moment.logged, ...moment.plans.map(({ poses }) => poses)].map((poses) => poses.at(-1))];
  const [[back, front], [right, left]] = [0, 1].map((axis) => extent(ends.map((end) => end[axis])));
  const { clientWidth, clientHeight } = stage.canvas;
  const scale = Math.min(clientHeight / (front - back + 18), clientWidth / (left - right + 22));
  stage.look([(back + front) / 2 + 2, (right + left) / 2], scale, AHEAD_IS_UP);
  stage.map(moment.ground);
  for (const { kind, size, poses } of moment.agents) {
    const [path, fill] = [poses.filter(Boolean), colourOfKind(kind)];
    stage.line(path, { stroke: fill, width: 1.5 });
    stage.box(path[0], ...size, { stroke: fill, alpha: 0.7 });
    if (poses[step]) stage.box(poses[step], ...size, { fill });
  }
  stage.car([0, 0, 0], moment.vehicle, { fill: COLOURS.human });
  const chosen = moment.plans[audit.plan];
  for (const plan of moment.plans) {
    stage.car(plan.poses[step], moment.vehicle, { stroke: colour(plan[judge]), alpha: 0.5 });
  }
  stage.car(chosen.poses[step], moment.vehicle, { stroke: colour(chosen[judge]), width: 3 });
  // The longest go first, or they would hide the others along the same lane.
  const reach = ({ poses }) => Math.hypot(...poses.at(-1).slice(0, 2));
  const plans = moment.plans.toSorted((a, b) => reach(b) - reach(a));
  for (const plan of plans) stage.line([[0, 0], ...plan.poses], { stroke: colour(plan[judge]), width: 2.5 });
  stage.line([[0, 0], ...moment.logged], { stroke: COLOURS.human, width: 1.5, dash: [1, 4] });
  stage.car(moment.logged[step], moment.vehicle, { stroke: COLOURS.human, width: 1.2, dash: [4, 4], alpha: 0.8 });
  for (const plan of plans) {
    stage.dot(plan.poses[step], plan === chosen ? 6 : 4, { fill: colour(plan[judge]), stroke: "#fff", width: 1.2 });
  }
  stage.scaleBar();
}

/** Plans come sorted by value, highest first. */
function story(plans, number) {
  const plan = plans[number];
  const others = plans.filter((other) => other !== plan).map((other) => other.delta_i).sort((a, b) => a - b);
  const rank = number ? `number ${number + 1} of ${plans.length}` : `highest of the ${plans.length}`;
  return (
    `The critic ranks the bold plan ${rank}. Its interaction shift is ${fixed(plan.delta_i, 2)}, where the ` +
    `others' median is ${fixed(others[others.length >> 1], 2)}. Replayed against the log, it ${plan.outcome}.`
  );
}

function listPlans(scales) {
  const focused = byId("plan-rows").contains(document.activeElement);
  const rows = audit.moment.plans.map((plan, number) => {
    const figure = (judge, i) => {
      const { low, high, colour } = scales[i];
      const style = `--share: ${clamp((plan[judge] - low) / (high - low), 0, 1)}; --colour: ${colour(plan[judge])}`;
      return html("td", {}, html("span", { class: "bar", style }, html("span", {}, fixed(plan[judge], 2))));
    };
    return html(
      "tr",
      { onclick: () => choosePlan(number), "aria-selected": String(number === audit.plan) },
      html("td", {}, html("button", { class: "link" }, `Plan ${number + 1}`)),
      JUDGES.map(figure),
      html("td", { class: plan.fails ? "bad" : "quiet" }, plan.outcome),
    );
  });
  byId("plan-rows").replaceChildren(...rows);
  if (focused) rows[audit.plan].querySelector("button").focus();
}
