// Turns the pages of the frames that page.py packed. Modes and views go by their keys.

const { controls, start, beat, modes } = JSON.parse(document.getElementById("data").textContent);
const show = mount(document.querySelector("main"), document, send);
const at = { ...start };
const SWEEPS = "v";
let timer, unpacked;

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

function play(on) {
  clearInterval(timer);
  timer = on
    ? setInterval(() => send("press", "."), 1000 * beat * (at.mode === SWEEPS ? 1 : 4))
    : undefined;
}

function press(key) {
  if (key in modes) {
    Object.assign(at, { mode: key, step: 0 });
    play(false);
  } else if (![",", ".", "space"].includes(key)) {
    at.view = key;
  } else if (modes[at.mode].length === 1) {
    press(SWEEPS);
    play(key === "space");
  } else if (key === "space") {
    play(!timer);
  } else {
    at.step += key === "." ? 1 : -1;
  }
}

async function send(name, ...details) {
  if (name === "press") press(details[0]);
  if (name === "click") at.selected = details[0];
  if (name === "slide" || name === "enter") at.step = Math.round(details[1]) || 0;
  const last = modes[at.mode].length - 1;
  if (at.step > last) play(false);
  at.step = Math.min(Math.max(at.step, 0), last);

  const packed = modes[at.mode][at.step];
  if (unpacked?.packed !== packed) unpacked = { packed, step: unpack(packed) };
  const { views, workings } = await unpacked.step;
  if (unpacked.packed !== packed) return; // a later event has overtaken this one

  const lit = [at.mode, at.view, timer && "space"];
  const light = (button) => ({
    ...button,
    lit: button.lit === null ? null : lit.includes(button.key),
  });
  const step = { name: "frame", label: "frame", text: `${at.step}`, notch: at.step, notches: last };
  show(views[at.view].board, {
    ...views[at.view],
    selected: at.selected,
    working: workings[at.selected] ?? { title: "", lines: [], verdict: "" },
    controls: [...controls.map((group) => ({ ...group, buttons: group.buttons.map(light) })), step],
    help: ["Pick a cell, by a click or the arrow keys, to see its equation."],
  });
}

send("start");
