// Draws the frames that Python makes (frames.py), and passes on what the user does.

const STEPS = { left: [0, -1], right: [0, 1], up: [-1, 0], down: [1, 0] };

function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// Fills `host`. Keys are heard within `keyboard`, and send(name, ...arguments) reports an event.
function mount(host, keyboard, send) {
  const [caption, notice] = [make("p", "caption"), make("p", "notice")];
  const [panel, board, working, chart] = ["panel", "board", "working", "chart"].map((name) =>
    make("div", name),
  );
  const root = make("div", "bellman", make("div", "layout", panel));
  const captions = make("div", "captions", caption, notice);
  root.firstChild.append(make("div", "stage", captions, board, working, chart));
  host.replaceChildren(root);
  root.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the keys
  root.tabIndex = -1;
  Object.assign(board, { tabIndex: 0, role: "application", ariaLabel: "The grid" });
  captions.role = "status";
  const selection = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  selection.classList.add("selection");
  let frame, cells, built, updaters, stroke;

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
      if (typing) send("enter", name, entry.value);
      typing = false;
    };
    entry.onkeydown = ({ key }) => {
      if (key === "Escape") [typing, entry.value] = [false, entry.defaultValue];
      if (key === "Escape" || key === "Enter") board.focus({ preventScroll: true });
    };
    Object.assign(slider, { type: "range", ariaLabel: `${name} slider` });
    slider.oninput = () => {
      sliding = true;
      send("slide", name, slider.valueAsNumber);
    };
    slider.onchange = () => (sliding = false);
    if (notches !== undefined) box.append(slider, marks);
    return ({ label, text, notch, notches, ticks = [] }) => {
      words.textContent = label;
      entry.defaultValue = slider.ariaValueText = text;
      if (!typing && entry.value !== text) entry.value = text;
      if (!sliding) Object.assign(slider, { max: notches, value: notch, disabled: !notches });
      marks.replaceChildren(...ticks.map(() => make("i")));
      ticks.forEach(
        (tick, index) => (marks.children[index].style.left = `${(100 * tick) / notches}%`),
      );
    };
  }

  function showControls({ controls, help }) {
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
  }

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

  function stateAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      board.firstChild.getScreenCTM().inverse(),
    );
    return stateOf(
      Math.floor((y - cells.top) / cells.cell_height),
      Math.floor((x - cells.left) / cells.cell_width),
    );
  }

  function stateOf(row, col) {
    const [rows, cols] = cells.shape;
    return row >= 0 && row < rows && col >= 0 && col < cols ? row * cols + col : undefined;
  }

  const selected = () => [
    Math.floor(frame.selected / cells.shape[1]),
    frame.selected % cells.shape[1],
  ];

  board.onpointerdown = (event) => {
    stroke = event.button ? undefined : stateAt(event);
    if (stroke === undefined) return;
    board.focus({ preventScroll: true }); // a reward being typed belongs to the cell before
    board.setPointerCapture(event.pointerId);
    send("click", stroke);
  };
  board.onpointermove = (event) => {
    const state = stroke !== undefined && frame.painting ? stateAt(event) : undefined;
    if (state !== undefined && state !== stroke) send("drag", (stroke = state));
  };
  board.onlostpointercapture = () => (stroke = undefined);

  keyboard.addEventListener("keydown", (event) => {
    const key = event.key === " " ? "space" : event.key.toLowerCase().replace("arrow", "");
    const itsOwn = event.target.matches(key in STEPS ? "input" : "input:not([type=range])");
    if (!frame || event.ctrlKey || event.metaKey || event.altKey || itsOwn) return;
    if (key === "space" && event.target.matches("button")) return;
    const keys = frame.controls.flatMap(({ buttons = [] }) => buttons.map((button) => button.key));
    if (key in STEPS && (event.shiftKey || !frame.steering)) {
      const state = stateOf(...selected().map((at, axis) => at + STEPS[key][axis]));
      if (state !== undefined) send("click", state);
    } else if (keys.includes(key) || frame.steering?.includes(key)) {
      send("press", key);
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  });

  let drawn;
  return function show(picture, next) {
    [frame, cells] = [next, picture.cells];
    if (picture.svg !== drawn) {
      board.innerHTML = drawn = picture.svg;
      board.firstChild.append(selection);
    }
    const [row, col] = selected();
    const { left, top, cell_width: width, cell_height: height } = cells;
    const place = { x: left + col * width, y: top + row * height, width, height };
    for (const name in place) selection.setAttribute(name, place[name]);
    board.classList.toggle("painting", Boolean(frame.painting));
    caption.textContent = frame.caption;
    caption.classList.toggle("wrong", frame.failed);
    notice.textContent = frame.notice ?? "";
    notice.classList.toggle("wrong", Boolean(frame.refused));
    chart.innerHTML = frame.chart ?? "";
    showControls(frame);
    showWorking(frame.working);
  };
}
