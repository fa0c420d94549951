// Draws the frames that Python makes (frames.py), and passes on what the user does.

const STEPS = { left: [0, -1], right: [0, 1], up: [-1, 0], down: [1, 0] };
const MARGIN = 40; // pixels that are left beside a cell when the grid scrolls to it

function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// Each of the next three makes a control, and returns its element and a function that updates it.
// `leave` gives the keyboard back to the grid, so that Space plays and the arrows steer.

function makeList({ title, buttons }, send, leave) {
  const option = ({ label, hint, key }) => new Option(hint ? `${label} (${hint})` : label, key);
  const list = make("select", "", ...buttons.map(option));
  let byMouse = false;
  list.onpointerdown = () => (byMouse = true);
  list.addEventListener("keydown", () => (byMouse = false)); // onkeydown would cancel the key
  list.onchange = () => {
    if (byMouse) leave();
    send("press", list.value);
  };
  const update = ({ buttons }) => {
    const { key } = buttons.find(({ lit }) => lit);
    if (key !== list.dataset.shown) list.value = list.dataset.shown = key; // it may be open
  };
  return [make("label", "group", make("span", "title", title), list), update];
}

function makeButtons({ title, buttons }, send, leave) {
  const made = buttons.map(({ key, hint }) => {
    const button = make("button", "", make("span"), make("kbd", "", hint));
    button.lastChild.ariaHidden = true;
    button.onclick = (event) => {
      if (event.detail) leave();
      send("press", key);
    };
    return button;
  });
  const update = ({ buttons }) =>
    buttons.forEach(({ label, lit }, index) => {
      if (made[index].firstChild.textContent !== label) made[index].firstChild.textContent = label;
      made[index].ariaPressed = lit;
    });
  const row = make("div", "buttons", ...made);
  return [make("div", "group", make("span", "title", title), row), update];
}

function makeSetting({ name, notches }, send, leave) {
  const [words, entry, slider] = [make("span"), make("input"), make("input")];
  const marks = make("div", "ticks");
  let typing = false;
  let sliding = false;
  entry.onfocus = () => entry.select();
  entry.oninput = () => (typing = true);
  entry.onblur = () => {
    if (!typing) return;
    typing = false;
    send("enter", name, entry.value);
  };
  entry.onkeydown = ({ key }) => {
    if (key === "Escape") [typing, entry.value] = [false, entry.defaultValue];
    if (key === "Escape" || key === "Enter") leave();
  };
  slider.type = "range";
  slider.hidden = notches === undefined;
  slider.oninput = () => {
    sliding = true;
    send("slide", name, slider.valueAsNumber);
  };
  slider.onchange = () => (sliding = false);
  function update({ label, text, notch, notches, ticks = [] }) {
    words.textContent = label;
    slider.ariaLabel = `${label} slider`;
    entry.defaultValue = slider.ariaValueText = text;
    if (!typing && entry.value !== text) entry.value = text;
    if (!sliding) Object.assign(slider, { max: notches, value: notch });
    marks.innerHTML = ticks.map((at) => `<i style="left: ${(100 * at) / notches}%"></i>`).join("");
  }
  return [make("div", "setting", make("label", "", words, entry), slider, marks), update];
}

// Returns a function that puts each control into the one of `places` that it names. A control that
// stays is never moved or made again, since it may have the keyboard.
function mountControls(places, send, leave) {
  const made = new Map();
  function element(control) {
    const id = control.name ?? `${control.title} ${control.buttons.map(({ key }) => key)}`;
    const maker = control.is_list ? makeList : control.buttons ? makeButtons : makeSetting;
    if (!made.has(id)) made.set(id, maker(control, send, leave));
    const [element, update] = made.get(id);
    update(control);
    return element;
  }
  return (controls) => {
    const focused = document.activeElement;
    for (const [name, place] of Object.entries(places)) {
      const own = controls.filter((control) => control.place === name).map(element);
      for (const child of [...place.children]) if (!own.includes(child)) child.remove();
      own.forEach((each, index) => {
        if (place.children[index] !== each) place.insertBefore(each, place.children[index] ?? null);
      });
    }
    if (!focused.isConnected) leave();
  };
}

// Fills `board`. When the user chooses a cell, `equation` is scrolled into view.
function mountGrid(board, equation, send) {
  Object.assign(board, { tabIndex: 0, role: "application", ariaLabel: "The grid" });
  const selection = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  selection.classList.add("selection");
  let frame, cells, drawn, stroke;
  let picked; // the cell that the user has chosen, until a frame shows it

  // A point of the screen, in the units of the picture.
  const inPicture = (x, y) =>
    new DOMPoint(x, y).matrixTransform(board.firstChild.getScreenCTM()?.inverse());

  function stateAt({ clientX, clientY }) {
    const { x, y } = inPicture(clientX, clientY);
    const row = Math.floor((y - cells.top) / cells.cell_height);
    return stateOf(row, Math.floor((x - cells.left) / cells.cell_width));
  }

  function stateOf(row, col, [top, bottom, left, right] = cells.bounds) {
    const inside = row >= top && row < bottom && col >= left && col < right;
    return inside ? row * cells.shape[1] + col : undefined;
  }

  const placeOf = (state) => [Math.floor(state / cells.shape[1]), state % cells.shape[1]];

  // A cell's rectangle, in the units of the picture.
  function boxOf(state) {
    const [row, col] = placeOf(state);
    const { left, top, cell_width: width, cell_height: height } = cells;
    return { x: left + col * width, y: top + row * height, width, height, rx: width / 16 };
  }

  // Scrolls the grid, and nothing around it, just far enough to show a cell.
  function reveal(state) {
    const [{ x, y, width, height }, matrix] = [boxOf(state), board.firstChild.getScreenCTM()];
    if (!matrix) return; // the view is not on the screen yet
    const from = new DOMPoint(x, y).matrixTransform(matrix);
    const to = new DOMPoint(x + width, y + height).matrixTransform(matrix);
    const { left, top } = board.getBoundingClientRect();
    const by = (start, end, room) => Math.min(start - MARGIN, 0) + Math.max(end + MARGIN - room, 0);
    board.scrollBy(
      by(from.x - left, to.x - left, board.clientWidth),
      by(from.y - top, to.y - top, board.clientHeight),
    );
  }

  function select(state) {
    if (state === undefined) return;
    picked = state;
    send("select", state);
  }

  // A finger that scrolls makes no click, so only a tap selects. A mouse always makes a stroke, since
  // it may have picked a brush that no frame has shown yet.
  board.onclick = (event) => frame.painting || select(stateAt(event));
  board.onpointerdown = (event) => {
    const strokes = frame.painting || event.pointerType === "mouse";
    const onScrollBar = event.target === board;
    stroke = strokes && !onScrollBar && !event.button ? stateAt(event) : undefined;
    if (stroke === undefined) return;
    board.focus({ preventScroll: true }); // this first sends a reward that is being typed
    board.setPointerCapture(event.pointerId);
    send("click", stroke);
  };
  board.onpointermove = (event) => {
    const state = stroke === undefined ? undefined : stateAt(event);
    if (state !== undefined && state !== stroke) send("drag", (stroke = state));
  };
  board.onlostpointercapture = () => (stroke = undefined);

  // Only the whole map is ever shrunk so far that its text would be too small. It then has none.
  function hideSmallText() {
    const picture = board.firstChild;
    const width = picture?.getScreenCTM()?.a * picture?.viewBox.baseVal.width;
    board.classList.toggle("shrunk", frame?.whole === true && width < cells.least[0]);
  }
  new ResizeObserver(hideSmallText).observe(board);

  // The picture's last four parts are the numbers of the rows and of the columns, each on a strip.
  const axes = () => [...board.firstChild.children].slice(-4);
  board.onscroll = () => {
    const { left, top } = board.getBoundingClientRect();
    const { x, y } = inPicture(left, top);
    const shifts = [`${Math.max(x, 0)} 0`, `0 ${Math.max(y, 0)}`];
    axes().forEach((part, at) => part.setAttribute("transform", `translate(${shifts[at >> 1]})`));
  };

  // Selects the cell that lies `step`, as [down, right], from the selected one.
  function selectBeside(step) {
    const [row, col] = placeOf(frame.selected).map((at, axis) => at + step[axis]);
    select(stateOf(row, col, [0, cells.shape[0], 0, cells.shape[1]]));
  }

  function show({ svg, layout }, next) {
    const resized = layout.cell_width !== cells?.cell_width || next.whole !== frame?.whole;
    const before = frame;
    [frame, cells] = [next, layout];
    const { scrollLeft, scrollTop } = board;
    if (svg !== drawn) board.innerHTML = drawn = svg;
    axes()[0].before(selection);
    for (const entry of Object.entries(boxOf(frame.selected))) selection.setAttribute(...entry);
    board.style.setProperty("--least-width", `${layout.least[0]}px`);
    board.style.setProperty("--least-height", `${layout.least[1]}px`);
    board.style.setProperty("--most-width", `${layout.most}px`);
    board.classList.toggle("whole", frame.whole);
    board.classList.toggle("wide", layout.shape[1] > 1.6 * layout.shape[0]);
    board.classList.toggle("painting", Boolean(frame.painting));
    board.scrollTo(scrollLeft, scrollTop);
    board.onscroll();
    hideSmallText();

    const chosen = frame.selected === picked;
    if (chosen || resized) reveal(frame.selected);
    if (frame.agent !== null && frame.agent !== before?.agent) reveal(frame.agent);
    if (chosen) {
      picked = undefined;
      // Where there is no room for both the equation and the cell, the cell stays in view.
      for (const part of [equation, selection]) part.scrollIntoView({ block: "nearest" });
    }
  }

  return { show, selectBeside };
}

// Fills `host`. Keys are heard within `keyboard`, and send(name, ...arguments) reports an event.
// Returns show(picture, frame), which draws, and warn(words), which marks the view as out of date.
function mount(host, keyboard, send) {
  const parts = (tag, names) => names.split(" ").map((name) => make(tag, name));
  const [caption, notice, warning, help] = parts("p", "caption notice warning help");
  const [top, player, side] = parts("div", "top player side");
  const [board, bar, working, charts] = parts("div", "board bar working charts");
  const captions = make("div", "captions", caption, notice);
  const panes = [make("div", "", board, bar, player), make("div", "", working, charts, help)];
  const stage = make("div", "stage", captions, make("div", "panes", ...panes));
  const root = make("div", "bellman", warning, top, make("div", "layout", stage, side));
  host.replaceChildren(root);
  root.tabIndex = -1;
  captions.role = "status";
  warning.role = "alert";
  const leave = () => board.focus({ preventScroll: true });
  const showControls = mountControls({ top, player, side }, send, leave);
  const grid = mountGrid(board, working, send);
  let frame;

  keyboard.addEventListener("keydown", (event) => {
    const key = event.key === " " ? "space" : event.key.toLowerCase().replace("arrow", "");
    const forHost = event.ctrlKey || event.metaKey || event.altKey;
    if (!frame || forHost || (key === "enter" && event.shiftKey)) return;
    event.stopPropagation(); // a notebook would take M, or D twice, as a command for the cell
    if (event.target.matches(key in STEPS ? "input, select" : "input:not([type=range])")) return;
    if (key === "space" && event.target.matches("button, select")) return;
    const keys = frame.controls.flatMap(({ buttons = [] }) => buttons.map((button) => button.key));
    if (key in STEPS && (event.shiftKey || !frame.steering)) {
      grid.selectBeside(STEPS[key]);
    } else if (keys.includes(key) || frame.steering?.includes(key)) {
      send("press", key);
    } else {
      return;
    }
    event.preventDefault();
  });

  function show(picture, next) {
    if (next.bar !== frame?.bar) bar.innerHTML = next.bar;
    if (next.charts !== frame?.charts) charts.innerHTML = next.charts;
    if (next.working !== frame?.working) working.innerHTML = next.working;
    const isNew = next.notice !== frame?.notice || next.caption !== frame?.caption;
    frame = next;
    caption.textContent = frame.caption;
    caption.classList.toggle("wrong", frame.failed);
    notice.textContent = frame.notice;
    notice.classList.toggle("wrong", frame.refused);
    help.textContent = frame.help.join(" · ");
    showControls(frame.controls);
    grid.show(picture, frame);
    if (frame.refused && isNew) notice.scrollIntoView({ block: "nearest" });
  }

  function warn(words) {
    warning.textContent = words;
    root.classList.toggle("stale", Boolean(words));
    if (words) warning.scrollIntoView({ block: "nearest" });
  }

  return { show, warn };
}
