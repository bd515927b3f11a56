// Shows the view that the address names.

const VIEWS = {
  summary: {},
  losses: {},
  scenarios: { show: showScenarios },
  replay: { show: showReplay, redraw: drawReplay },
  training: { show: showTraining, redraw: drawTraining },
};

let view = "summary";

function route() {
  const [name, query] = location.hash.slice(1).split("?");
  view = byId(`view-${name}`) ? name : "summary";
  player.playing = false;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== `view-${view}`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  scrollTo(0, 0);
  VIEWS[view].show?.(Object.fromEntries(new URLSearchParams(query)));
}

setUpScenarios();
setUpControls();
addEventListener("hashchange", route);
addEventListener("resize", () => VIEWS[view].redraw?.());
route();
document.querySelector("main").ariaBusy = null;
