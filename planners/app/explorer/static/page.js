// Shows the frames that page.py worked out and packing.py packed. Modes and views go by their keys.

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

const column = (index) => strings[index].split("\n");

// As `Run.markup` in svg.py: the pattern stands once for each row of its columns.
function markup(runs) {
  return runs
    .map(([pattern, ...indices]) => {
      if (!indices.length) return strings[pattern];
      const [columns, [head, ...tails]] = [indices.map(column), strings[pattern].split("{}")];
      const element = (_, row) => head + tails.map((tail, i) => columns[i][row] + tail).join("");
      return columns[0].map(element).join("");
    })
    .join("");
}

// As `Draft.filled` in equation.py.
function equation(columns) {
  if (!columns) return { title: "", lines: [], verdict: "" };
  const [form, verdict, best, numbers] = columns.map((index) => column(index)[at.selected]);
  const fill = (text) => text.replace(/\{(\d+)\}/g, (_, blank) => numbers.split(" ")[blank]);
  const { title, lines } = JSON.parse(fill(strings[form]));
  lines.forEach((line, index) => (line.best ||= best.includes(index)));
  return { title, lines, verdict: fill(verdict) };
}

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

  const { number, views, equations, charts } = frames[at.step];
  const { picture, layout, bar, ...status } = views[at.view];
  const lit = [at.mode, at.view, at.zoom, timer && "space"];
  const light = (button) => ({
    ...button,
    lit: button.lit === null ? null : lit.includes(button.key),
  });
  const step = { name: "frame", label: unit, text: `${number}`, notch: at.step, notches: last };
  show(
    { svg: markup(picture), layout },
    {
      ...status,
      selected: at.selected,
      whole: at.zoom === "0",
      bar: strings[bar],
      working: equation(equations),
      charts: markup(charts),
      controls: [
        ...controls.map((group) => ({ ...group, buttons: group.buttons.map(light) })),
        step,
      ],
      help: ["Pick a cell, by a click or the arrow keys, to see its equation."],
    },
  );
}

send("start");
