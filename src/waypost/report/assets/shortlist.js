// Parallel coordinates as SVG, which needs no WebGL and prints sharply, and the table of what the brushes keep.
(() => {
  const HEIGHT = 340, PAD = 22, AXIS_WIDTH = 84, LISTED = 10;
  const byId = (id) => document.getElementById(id);
  const { axes, methods, policies } = JSON.parse(byId("policies").textContent);
  const holder = byId("coordinates"), statistic = byId("statistic");
  const values = (policy) => policy[statistic.value];
  const readable = (value) =>
    value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
  let sortedBy = 0, kept = [];

  // Users' words only ever enter the page as text nodes.
  function add(parent, tag, attributes = {}, text = "") {
    const inSvg = tag === "svg" || parent instanceof SVGElement;
    const element = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(text);
    return parent.appendChild(element);
  }
  const key = (parent, method) => add(parent, "i", { class: "key", style: `background:${method.colour}` });
  const shareAt = (y) => Math.min(1, Math.max(0, (HEIGHT - PAD - y) / (HEIGHT - 2 * PAD)));
  const valueAt = (axis, y) => axis.worst + shareAt(y) * (axis.best - axis.worst);
  function heightOf(axis, value) {
    const share = axis.best === axis.worst ? 0.5 : (value - axis.worst) / (axis.best - axis.worst);
    return HEIGHT - PAD - Math.min(1, Math.max(0, share)) * (HEIGHT - 2 * PAD);
  }
  const limits = ({ low, high }) => [low.value === "" ? -Infinity : +low.value, high.value === "" ? Infinity : +high.value];

  function draw() {
    const width = holder.clientWidth, x = (i) => ((i + 0.5) * width) / axes.length;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
    axes.forEach((axis, i) => {
      const all = policies.map((policy) => values(policy)[i]).sort((a, b) => (a - b) * (axis.sign || 1));
      [axis.worst, axis.best] = [all[0], all.at(-1)];
    });
    const lines = add(svg, "g"), opacity = Math.max(0.15, Math.min(0.7, 5 / Math.sqrt(policies.length)));
    for (const policy of [...policies].sort((a, b) => a.chosen - b.chosen)) {
      const points = axes.map((axis, i) => [x(i), heightOf(axis, values(policy)[i])]);
      const d = axes.length > 1 ? `M${points.join("L")}` : `M${x(0) - 70},${points[0][1]}h140`;
      const look = policy.chosen ? { "stroke-width": 2.5 } : { "stroke-width": 1.2, opacity };
      policy.line = add(lines, "path", { d, stroke: methods[policy.method].colour, ...look });
      add(policy.line, "title", {}, `${methods[policy.method].name}: ${policy.name}`);
    }
    axes.forEach((axis, i) => {
      add(svg, "line", { x1: x(i), x2: x(i), y1: PAD, y2: HEIGHT - PAD, stroke: "#1f2933" });
      for (const [value, y] of [[axis.best, PAD - 8], [axis.worst, HEIGHT - PAD + 16]])
        add(svg, "text", { x: x(i), y, "text-anchor": "middle" }, readable(value));
      axis.brush = add(svg, "rect", { class: "brush", x: x(i) - 8, width: 16, rx: 2 });
      brushable(axis, add(svg, "rect", { class: "track", x: x(i) - 18, width: 36, height: HEIGHT }));
    });
    update();
  }

  function brushable(axis, track) {
    const heightAt = (event) => event.clientY - svg.getBoundingClientRect().top;
    track.onpointerdown = (press) => {
      const start = heightAt(press);
      track.setPointerCapture(press.pointerId);
      track.onpointermove = (event) => {
        const ends = [start, heightAt(event)], dragged = Math.abs(ends[1] - start) > 3;
        const range = [axis.worst, axis.best].sort((a, b) => a - b), span = range[1] - range[0];
        const brushed = ends.map((y) => valueAt(axis, y)).sort((a, b) => a - b);
        const digits = Math.min(20, Math.max(0, 3 - Math.floor(Math.log10(span))));
        // A brush that reaches the end of an axis sets no limit there, so rounding cannot drop the last policy.
        [axis.low, axis.high].forEach((input, side) => {
          input.value = dragged && Math.abs(brushed[side] - range[side]) > span / 1e6 ? +brushed[side].toFixed(digits) : "";
        });
        update();
      };
      track.onpointermove(press);
    };
    track.onlostpointercapture = () => (track.onpointermove = null);
  }

  function update() {
    const ranges = axes.map(limits);
    axes.forEach((axis, i) => {
      const [top, bottom] = ranges[i].map((value) => heightOf(axis, value)).sort((a, b) => a - b);
      axis.brush.setAttribute("y", top);
      axis.brush.setAttribute("height", ranges[i].some(Number.isFinite) ? bottom - top : 0);
    });
    kept = policies.filter((policy) => {
      const inside = ranges.every(([low, high], i) => low <= values(policy)[i] && values(policy)[i] <= high);
      return !policy.line.classList.toggle("out", !(inside && methods[policy.method].box.checked));
    });
    kept.sort((a, b) => (values(b)[sortedBy] - values(a)[sortedBy]) * (axes[sortedBy].sign || 1));
    const listed = kept.length > LISTED ? ` The first ${LISTED} by ${axes[sortedBy].name} are listed.` : "";
    byId("count").textContent = `${kept.length} of ${policies.length} policies kept.${listed}`;
    list();
  }

  function list() {
    axes.forEach(({ head }, i) => (head.ariaSort = i === sortedBy ? "other" : null));
    body.replaceChildren();
    for (const policy of kept.slice(0, LISTED)) {
      const row = add(body, "tr"), name = add(row, "td", { class: "words" });
      key(name, methods[policy.method]);
      name.append(methods[policy.method].name);
      add(name, "small", {}, policy.name);
      add(row, "td", { class: "words plan" }, policy.plan);
      for (const value of values(policy)) add(row, "td", { class: "number" }, readable(value));
      row.onpointerenter = row.onpointerleave = (event) => {
        if (policy.line.classList.toggle("lit", event.type === "pointerenter")) policy.line.parentNode.append(policy.line);
      };
    }
  }

  function download() {
    // A spreadsheet would run text that starts like a formula.
    const cell = (value) => typeof value === "number" ? value : `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    const rows = kept.map((policy) => [methods[policy.method].name, policy.name, policy.plan, ...values(policy)]);
    const text = [["method", "policy", "plan", ...axes.map((axis) => axis.name)], ...rows].map((row) => `${row.map(cell)}\n`);
    const href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "shortlist.csv" }).click();
  }

  function clear() {
    for (const axis of axes) axis.low.value = axis.high.value = "";
    update();
  }

  holder.style.minWidth = `${AXIS_WIDTH * axes.length}px`;
  const names = add(holder, "div", { class: "names" });
  const svg = add(holder, "svg", { role: "img", "aria-label": "Parallel coordinates of the policies listed below" });
  const inputs = add(holder, "div", { class: "limits" });
  const head = add(add(byId("kept"), "thead"), "tr"), body = add(byId("kept"), "tbody");
  for (const title of ["Policy", "Plan"]) add(head, "th", { class: "words" }, title);
  axes.forEach((axis, i) => {
    add(add(names, "div", {}, axis.name.replaceAll("_", "_\u200b")), "small", {}, axis.unit || "\u00a0");
    const pair = add(inputs, "div", {});
    for (const [side, placeholder] of [["low", "at least"], ["high", "at most"]]) {
      axis[side] = add(pair, "input", { type: "number", step: "any", placeholder, "aria-label": `${axis.name} ${placeholder}` });
      axis[side].oninput = update;
    }
    axis.head = add(head, "th", { class: "number" });
    add(axis.head, "button", { type: "button", title: "Sort, best first" }, axis.name).onclick = () => {
      sortedBy = i;
      update();
    };
    add(axis.head, "small", {}, axis.unit);
  });
  for (const method of methods) {
    const label = add(byId("toggles"), "label");
    method.box = add(label, "input", { type: "checkbox", checked: "", style: `accent-color:${method.colour}` });
    method.box.onchange = update;
    label.append(` ${method.name}`);
  }
  statistic.onchange = draw;
  byId("clear").onclick = clear;
  byId("download").onclick = download;
  addEventListener("resize", draw);
  draw();
})();
