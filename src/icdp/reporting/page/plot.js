// Line plots, as SVG at the size of their container.

const MARGIN = { left: 44, right: 12, top: 10, bottom: 20 };

/** The least of 1, 2, 5, 10, 20… that is at least `rough`. */
function niceStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

function ticks([low, high], most) {
  const step = niceStep((high - low) / most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** The least and greatest of some numbers, moved apart if they are equal. */
function extent(values, padding = 0) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const room = high > low ? padding * (high - low) : 1;
  return [low - room, high + room];
}

const tickLabel = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Draw `lines` ({points, colour, dashed}; a null y leaves a gap), horizontal `limits` ({y, label}) and vertical
 * `marks` ({x, colour}). Returns a cursor that can be moved, and a way from a pointer's position back to x.
 */
function plot(container, { lines, xRange, yRange, limits = [], marks = [], unit = "" }) {
  const [right, bottom] = [container.clientWidth - MARGIN.right, container.clientHeight - MARGIN.bottom];
  const across = ([low, high], from, to) => (value) => from + clamp((value - low) / (high - low), 0, 1) * (to - from);
  const [toX, toY] = [across(xRange, MARGIN.left, right), across(yRange, bottom, MARGIN.top)];
  const level = (y, kind) => svg("line", { x1: MARGIN.left, x2: right, y1: toY(y), y2: toY(y), class: kind });
  const upright = (x, more) => svg("line", { x1: toX(x), x2: toX(x), y1: MARGIN.top, y2: bottom, ...more });
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text.replace("-", "−"));
  const trace = (points) =>
    points.map(([x, y], i) => (y == null ? "" : `${points[i - 1]?.[1] == null ? "M" : "L"}${toX(x)} ${toY(y)}h0`));

  const cursor = upright(xRange[0], { class: "cursor", visibility: "hidden" });
  container.replaceChildren(
    svg(
      "svg",
      { width: "100%", height: "100%", "aria-hidden": true },
      ticks(yRange, 5).flatMap((y) => [level(y, "grid"), label(MARGIN.left - 6, toY(y) + 4, "end", tickLabel(y))]),
      ticks(xRange, right / 55).map((x) => label(toX(x), bottom + 15, "middle", tickLabel(x) + unit)),
      limits.flatMap(({ y, label: text }) => [level(y, "limit"), label(right, toY(y) - 4, "end", text)]),
      marks.flatMap(({ x, colour }) => [
        upright(x, { class: "mark", stroke: colour }),
        svg("path", { d: `M${toX(x)} ${MARGIN.top}l-5 -8h10z`, fill: colour }),
      ]),
      lines.map(({ points, colour, dashed }) =>
        svg("path", { d: trace(points).join(""), stroke: colour, class: dashed ? "line dashed" : "line" }),
      ),
      cursor,
    ),
  );
  return {
    moveCursor: (x) => filled(cursor, { x1: toX(x), x2: toX(x), visibility: "visible" }, []),
    xAt: (clientX) => {
      const share = (clientX - container.getBoundingClientRect().left - MARGIN.left) / (right - MARGIN.left);
      return xRange[0] + share * (xRange[1] - xRange[0]);
    },
  };
}
