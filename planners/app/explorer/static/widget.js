// Joins the view to the kernel. One batch of events is on its way at a time, so none pile up.

const PATIENCE = 1500; // milliseconds without an answer, after which the view says so
const WAITING =
  "Waiting for the kernel, so these numbers are out of date. If it was restarted, run this cell again.";

export default {
  render({ model, el }) {
    let waiting = [];
    let answered = true;
    let timer, overdue;
    let since = performance.now();

    function send(...event) {
      // Only a slider's latest place matters, and a busy kernel need not hear of the others.
      if (event[0] === "slide")
        waiting = waiting.filter(([name, which]) => name !== "slide" || which !== event[1]);
      waiting.push(event);
      flush();
    }

    function flush() {
      if (!answered || !waiting.length) return;
      clearTimeout(timer);
      overdue = setTimeout(warn, PATIENCE, WAITING);
      try {
        model.send(waiting);
      } catch {
        warn(WAITING); // JupyterLab throws if the kernel has gone
      }
      [waiting, answered] = [[], false];
    }

    function wait() {
      const now = performance.now();
      send("wait", (now - since) / 1000);
      since = now;
    }

    const { show, warn } = mount(el, el, send);
    let resting = true;
    function update() {
      const frame = model.get("frame");
      show(model.get("board"), frame);
      answered = true;
      clearTimeout(overdue);
      warn("");
      clearTimeout(timer);
      if (resting) since = performance.now();
      resting = frame.rest === null;
      if (!resting) timer = setTimeout(wait, 1000 * frame.rest);
      flush();
    }

    model.on("change:frame", update);
    update();
    return () => {
      clearTimeout(timer);
      clearTimeout(overdue);
      model.off("change:frame", update);
    };
  },
};
