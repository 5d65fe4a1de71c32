// Draws each stored Plotly figure, with as many panels across as the page has room for.
(() => {
  const PANEL_WIDTH = 250, PRINT_WIDTH = 680, PRINT_HEIGHT = 840, GAP = 80;
  const config = { displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]], showTips: false };
  const plots = [...document.querySelectorAll(".plot")];
  const stored = (plot) => JSON.parse(plot.nextElementSibling.textContent);
  const axis = (layout, side, i) => layout[`${side}axis${i ? i + 1 : ""}`];

  function restack({ data, layout }, width) {
    const count = new Set(data.map((trace) => trace.xaxis ?? "x")).size;
    const panels = [...Array(count).keys()];
    const drawnAcross = new Set(panels.map((i) => axis(layout, "x", i).domain[0])).size;
    const across = Math.max(1, Math.floor(width / PANEL_WIDTH));
    if (across >= drawnAcross) return;
    const frame = layout.margin.t + layout.margin.b;
    const [bottom, top] = layout.yaxis.domain;
    const height = (top - bottom) * (layout.height - frame);
    const rows = Math.ceil(count / across), total = rows * (height + GAP) - GAP;
    const gap = 70 / width, share = (1 + gap) / across;
    const sharesRows = panels.some((i) => axis(layout, "y", i).matches);
    for (const i of panels) {
      const left = (i % across) * share, above = 1 - (Math.floor(i / across) * (height + GAP)) / total;
      const x = axis(layout, "x", i), y = axis(layout, "y", i);
      x.domain = [left, Math.min(1, left + share - gap)];
      y.domain = [Math.max(0, above - height / total), above];
      if (sharesRows) Object.assign(y, { showticklabels: !left, title: left ? undefined : layout.yaxis.title });
      const title = layout.annotations?.[i];
      if (title) Object.assign(title, { x: (x.domain[0] + x.domain[1]) / 2, y: above });
    }
    layout.height = total + frame;
  }

  // Plotly's own legend wraps over the axis titles on a narrow page, so room is made for all of its rows.
  function makeRoomForLegend({ data, layout }, width) {
    const names = data.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => trace.name);
    let rows = 0, free = 0;
    for (const entry of names.map((name) => 50 + 6.2 * name.length)) {
      if (entry > free) [rows, free] = [rows + 1, width - 60];
      free -= entry;
    }
    const room = 48 + 29 * rows;
    layout.height += room - layout.margin.b;
    layout.margin.b = room;
  }

  function laidOut(plot, width) {
    const figure = stored(plot), { layout } = figure;
    restack(figure, width);
    makeRoomForLegend(figure, width);
    layout.height -= layout.margin.t - 30;
    layout.margin.t = 30;
    // A figure that nearly fits a sheet is squeezed onto it.
    if (width === PRINT_WIDTH && layout.height < 1.5 * PRINT_HEIGHT) layout.height = Math.min(layout.height, PRINT_HEIGHT);
    // On a touch screen a drag must scroll the page.
    Object.assign(layout, { width }, matchMedia("(pointer: coarse)").matches && { dragmode: false });
    plot.style.height = `${layout.height}px`;
    plot.dataset.room = width;
    return figure;
  }

  function draw(plot, width = plot.clientWidth) {
    if (!width || plot.dataset.width === String(width)) return;
    plot.dataset.width = width;
    const { data, layout } = laidOut(plot, width);
    Plotly.newPlot(plot, data, layout, config);
  }

  // Figures take their places at once, and are drawn as they come near.
  const near = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)), { rootMargin: "800px" });
  function refresh() {
    near.disconnect();
    for (const plot of plots) {
      if (plot.dataset.room !== String(plot.clientWidth)) laidOut(plot, plot.clientWidth);
      near.observe(plot);
    }
  }
  let closed = [];
  addEventListener("resize", () => matchMedia("print").matches || refresh());
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((each) => (each.open = true));
    plots.forEach((plot) => draw(plot, PRINT_WIDTH));
  });
  addEventListener("afterprint", () => {
    closed.forEach((each) => (each.open = false));
    refresh();
  });
  refresh();
})();
