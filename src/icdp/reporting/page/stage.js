// Drawing from above on a canvas, in metres.

class Stage {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  /** Clear, and look at a point with `scale` pixels to the metre. `turn` rotates the world anticlockwise. */
  look([x, y], scale, turn = 0) {
    const { canvas, pen } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * devicePixelRatio);
    Object.assign(canvas, { width, height });
    pen.fillStyle = COLOURS.ground;
    pen.fillRect(0, 0, width, height);
    pen.setTransform(scale * devicePixelRatio, 0, 0, -scale * devicePixelRatio, width / 2, height / 2);
    pen.rotate(turn);
    pen.translate(-x, -y);
    pen.lineJoin = pen.lineCap = "round";
    this.scale = scale;
  }

  /** Fill and outline a Path2D. `width` and `dash` are in pixels. */
  paint(path, { fill, stroke, width = 1, dash = [], alpha = 1 }) {
    const { pen, scale } = this;
    Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: width / scale, globalAlpha: alpha });
    pen.setLineDash(dash.map((length) => length / scale));
    if (fill) pen.fill(path, "evenodd");
    if (stroke) pen.stroke(path);
  }

  line(points, style) {
    this.paint(pathOf([points], false), style);
  }

  dot([x, y], pixels, style) {
    const path = new Path2D();
    path.arc(x, y, pixels / this.scale, 0, 2 * Math.PI);
    this.paint(path, style);
  }

  /** A box around its centre. One that is large enough gets a windscreen, to show which way it faces. */
  box([x, y, heading], length, width, style) {
    this.pen.save();
    this.pen.translate(x, y);
    this.pen.rotate(heading);
    const path = new Path2D();
    path.roundRect(-length / 2, -width / 2, length, width, Math.min(0.3, width / 3));
    this.paint(path, style);
    if (style.fill && length > 2.5) {
      const [front, side] = [length / 2 - 1.1, width * 0.3];
      this.line([[front - 0.3, side], [front, 0], [front - 0.3, -side]], { stroke: "#fff", width: 1.5, alpha: 0.85 });
    }
    this.pen.restore();
  }

  /** A vehicle whose rear axle has this pose. */
  car([x, y, heading], { length, width, axle_to_centre: ahead }, style) {
    this.box([x + ahead * Math.cos(heading), y + ahead * Math.sin(heading), heading], length, width, style);
  }

  map(ground) {
    for (const { shapes, fill, stroke } of ground) {
      const paths = shapes.map((rings) => (rings.path ??= pathOf(rings, true)));
      // An outline in the fill's own colour closes the hairline gaps between neighbours.
      if (fill) for (const path of paths) this.paint(path, { fill: COLOURS[fill], stroke: COLOURS[fill] });
      if (stroke) for (const path of paths) this.paint(path, { stroke: COLOURS[stroke] });
    }
  }

  /** The last thing to draw: it leaves the pen in pixels. */
  scaleBar() {
    const { pen, canvas } = this;
    const metres = niceStep(50 / this.scale);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 12 * devicePixelRatio, canvas.height);
    Object.assign(pen, { fillStyle: COLOURS.human, globalAlpha: 0.7, font: "11px system-ui, sans-serif" });
    pen.fillRect(0, -12, metres * this.scale, 1.5);
    pen.fillText(`${metres} m`, 0, -17);
  }
}

function pathOf(rings, closed) {
  const path = new Path2D();
  for (const ring of rings) {
    ring.forEach(([x, y], i) => (i ? path.lineTo(x, y) : path.moveTo(x, y)));
    if (closed) path.closePath();
  }
  return path;
}

const colourOfKind = (kind) => COLOURS[DATA.kinds[kind]];
