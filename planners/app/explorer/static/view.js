// The buttons, entries and sliders.

function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// Fills `panel`, and gives the keyboard back to `board`. Returns a function that shows a frame's controls.
function mountPanel(panel, board, send) {
  let built, updaters;

  function addButtons({ title, across, buttons }) {
    const row = make("div", "buttons");
    row.style.setProperty("--across", across);
    panel.append(make("div", "group", make("div", "title", title), row));
    const labels = buttons.map(({ key, hint }) => {
      const button = make("button", "", make("span"), make("kbd", "", hint));
      button.lastChild.ariaHidden = true;
      button.onclick = (event) => {
        if (event.detail) board.focus({ preventScroll: true }); // so that Space plays
        send("press", key);
      };
      return row.appendChild(button).firstChild;
    });
    return ({ buttons }) =>
      buttons.forEach(({ label, lit }, index) => {
        if (labels[index].textContent !== label) labels[index].textContent = label;
        labels[index].parentNode.ariaPressed = lit;
      });
  }

  function addSetting({ name, notches }) {
    const [words, entry, slider, marks] = [
      make("span"),
      make("input"),
      make("input"),
      make("div", "ticks"),
    ];
    const box = panel.appendChild(make("div", "group", make("label", "title", words, entry)));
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
      if (key === "Escape" || key === "Enter") board.focus({ preventScroll: true });
    };
    slider.type = "range";
    slider.oninput = () => {
      sliding = true;
      send("slide", name, slider.valueAsNumber);
    };
    slider.onchange = () => (sliding = false);
    if (notches !== undefined) box.append(slider, marks);
    return ({ label, text, notch, notches, ticks = [] }) => {
      words.textContent = label;
      slider.ariaLabel = `${label} slider`;
      entry.defaultValue = slider.ariaValueText = text;
      if (!typing && entry.value !== text) entry.value = text;
      if (!sliding) Object.assign(slider, { max: notches, value: notch, disabled: !notches });
      marks.replaceChildren(...ticks.map(() => make("i")));
      ticks.forEach(
        (tick, index) => (marks.children[index].style.left = `${(100 * tick) / notches}%`),
      );
    };
  }

  return function show({ controls, help }) {
    const names = JSON.stringify(controls.map((each) => each.name ?? each.title));
    if (names !== built) {
      // Choosing a mode changes only the controls below it, so the keyboard can keep its place.
      const focused = [...panel.querySelectorAll("button")].indexOf(document.activeElement);
      const within = panel.contains(document.activeElement);
      built = names;
      panel.replaceChildren();
      updaters = controls.map((each) => (each.buttons ? addButtons(each) : addSetting(each)));
      panel.append(...help.map((words) => make("p", "help", words)));
      if (within)
        (panel.querySelectorAll("button")[focused] ?? board).focus({ preventScroll: true });
    }
    controls.forEach((each, index) => updaters[index](each));
  };
}
// The picture of the grid: its size and scrolling, the selected cell, and clicks and strokes on it.

const MARGIN = 24; // pixels that are left beside a cell when the grid scrolls to it

// Fills `board`. When the user chooses a cell, `equation` is scrolled into view.
function mountGrid(board, equation, send) {
  Object.assign(board, { tabIndex: 0, role: "application", ariaLabel: "The grid" });
  const selection = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  selection.classList.add("selection");
  let frame, cells, drawn, stroke;
  let picked; // the cell that the user has chosen, until a frame shows it

  function stateAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      board.firstChild.getScreenCTM().inverse(),
    );
    return stateOf(
      Math.floor((y - cells.top) / cells.cell_height),
      Math.floor((x - cells.left) / cells.cell_width),
    );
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
    return { x: left + col * width, y: top + row * height, width, height };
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
    board.firstChild.append(selection);
    for (const entry of Object.entries(boxOf(frame.selected))) selection.setAttribute(...entry);
    board.style.setProperty("--least-width", `${layout.least[0]}px`);
    board.style.setProperty("--least-height", `${layout.least[1]}px`);
    board.style.setProperty("--most-width", `${layout.most}px`);
    board.classList.toggle("whole", frame.whole);
    board.classList.toggle("painting", Boolean(frame.painting));
    board.scrollTo(scrollLeft, scrollTop);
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
// Draws the frames that Python makes (frames.py), and passes on what the user does.

const STEPS = { left: [0, -1], right: [0, 1], up: [-1, 0], down: [1, 0] };

// Fills `host`. Keys are heard within `keyboard`, and send(name, ...arguments) reports an event.
// Returns show(picture, frame), which draws, and warn(words), which marks the view as out of date.
function mount(host, keyboard, send) {
  const [caption, notice, warning] = ["caption", "notice", "warning"].map((name) =>
    make("p", name),
  );
  const [panel, board, bar, working, charts] = ["panel", "board", "bar", "working", "charts"].map(
    (name) => make("div", name),
  );
  const captions = make("div", "captions", caption, notice);
  const stage = make("div", "stage", captions, board, bar, working, charts);
  const root = make("div", "bellman", warning, make("div", "layout", panel, stage));
  host.replaceChildren(root);
  root.tabIndex = -1;
  captions.role = "status";
  warning.role = "alert";
  const [showControls, grid] = [mountPanel(panel, board, send), mountGrid(board, working, send)];
  let frame;

  function showWorking({ title, lines, verdict }) {
    const rows = lines.map(({ action, terms, arrivals, total, best }) => {
      const sum = terms.map((term, index) =>
        make("td", "", `${index ? "+" : "="} ${term} `, make("small", "", arrivals[index])),
      );
      return make(
        "tr",
        best ? "best" : "",
        make("th", "", action),
        ...sum,
        make("td", "total", `= ${total}`),
      );
    });
    working.replaceChildren(
      make("p", "", title),
      make("table", "", ...rows),
      make("p", "", verdict),
    );
  }

  keyboard.addEventListener("keydown", (event) => {
    const key = event.key === " " ? "space" : event.key.toLowerCase().replace("arrow", "");
    const forHost = event.ctrlKey || event.metaKey || event.altKey;
    if (!frame || forHost || (key === "enter" && event.shiftKey)) return;
    event.stopPropagation(); // a notebook would take M, or D twice, as a command for the cell
    if (event.target.matches(key in STEPS ? "input" : "input:not([type=range])")) return;
    if (key === "space" && event.target.matches("button")) return;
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
    frame = next;
    caption.textContent = frame.caption;
    caption.classList.toggle("wrong", frame.failed);
    notice.textContent = frame.notice;
    notice.classList.toggle("wrong", frame.refused);
    showControls(frame);
    showWorking(frame.working);
    grid.show(picture, frame);
  }

  function warn(words) {
    warning.textContent = words;
    root.classList.toggle("stale", Boolean(words));
  }

  return { show, warn };
}
