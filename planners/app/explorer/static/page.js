// Shows the frames that page.py worked out. Modes and views go by their keys.

const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (letter) =>
  letter.charCodeAt(0),
);
const { controls, selected, modes, strings } = await new Response(
  new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
).json();

const { show } = mount(document.querySelector("main"), document, send);
const at = { mode: "o", view: "1", zoom: "+", step: 0, selected };
const SWEEPS = "v";
let timer;

// Undoes `Strings.packed`.
const markup = (lines) =>
  lines.map(([parts, blanks]) => String.raw({ raw: strings[parts] }, ...strings[blanks])).join("");

function play(on) {
  clearInterval(timer);
  timer = on ? setInterval(() => send("press", "."), 1000 * modes[at.mode].beat) : undefined;
}

function press(key) {
  const { frames } = modes[at.mode];
  if (key in modes) {
    Object.assign(at, { mode: key, step: 0, view: modes[key].view ?? at.view });
    play(false);
  } else if (key in frames[0].views) {
    at.view = key;
  } else if (key === "+" || key === "0") {
    at.zoom = key;
  } else if (frames.length === 1) {
    press(SWEEPS);
    play(key === "space");
  } else if (key === "space") {
    if (!timer && at.step === frames.length - 1) at.step = 0;
    play(!timer);
  } else {
    at.step += key === "." ? 1 : -1;
  }
}

// The first frame whose number is nearest to the one that was typed.
function nearest(text) {
  const gaps = modes[at.mode].frames.map(({ number }) => Math.abs(number - Number(text)));
  return Number.isFinite(gaps[0]) ? gaps.indexOf(Math.min(...gaps)) : at.step;
}

function send(name, ...details) {
  if (name === "press") press(details[0]);
  if (["select", "click", "drag"].includes(name)) at.selected = details[0];
  if (name === "slide") at.step = details[1];
  if (name === "enter") at.step = nearest(details[1]);
  const { unit, frames } = modes[at.mode];
  const last = frames.length - 1;
  if (at.step > last) play(false);
  at.step = Math.min(Math.max(at.step, 0), last);

  const { number, views, equations } = frames[at.step];
  const view = views[at.view];
  const lit = [at.mode, at.view, at.zoom, timer && "space"];
  const light = (each) => ({ ...each, lit: each.lit === null ? null : lit.includes(each.key) });
  const groups = controls.map((group) => ({ ...group, buttons: group.buttons.map(light) }));
  const step = { name: "frame", label: unit, text: `${number}`, notch: at.step, notches: last };
  const player = groups.find((group) => group.place === "player");
  player.place = step.place = last ? "player" : "hidden";
  const before = frames[at.step - 1]?.number ?? number;
  const gap = `This page leaves out the ${unit}s between ${before} and ${number}.`;
  show(
    { svg: markup(view.svg), layout: view.layout },
    {
      ...view,
      notice: number - before > 1 ? `${view.notice} ${gap}` : view.notice,
      selected: at.selected,
      whole: at.zoom === "0",
      bar: markup(view.bar),
      charts: markup(view.charts),
      working: markup(equations[at.selected]),
      controls: [...groups, step],
      help: ["Pick a cell, by a click or the arrow keys, to see its equation."],
    },
  );
}

send("start");
