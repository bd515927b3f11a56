// Small helpers that the other scripts share. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const DATA = await unpack("data");
const COLOURS = DATA.colours;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const fixed = (value, digits = 1) => value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const spaced = (name) => name.replaceAll("_", " ");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const swatch = (colour) => html("i", { class: "swatch", style: `--colour: ${colour}` });
const plannerLabel = (planner) => [swatch(planner.colour), planner.name];

/** The address of a view, such as #replay?token=…&t=6.2. */
function address(view, settings = {}) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value != null)).toString();
  return `#${view}${query && `?${query}`}`;
}

/** Fill a <select> from [value, label] pairs. */
function offer(select, options, chosen = options[0][0]) {
  select.replaceChildren(...options.map(([value, label]) => html("option", { value }, label)));
  select.value = chosen;
}
