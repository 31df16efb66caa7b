// Draws the rows that pass the filters. Text from results only ever goes in through textContent.
(() => {
  const [data, charts] = ["data", "charts"].map((id) => JSON.parse(document.getElementById(id).textContent));
  const filters = document.getElementById("filters");
  const main = document.querySelector("main");
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const KINDS = { software: "a software adapter: its times do not predict a GPU's", cpu: "CPU", gpu: "GPU" };
  const PALETTE = ["#4c8fd6", "#f08c2e", "#2f9e44", "#e45756", "#a877d8", "#22a5a5", "#c9a400", "#d6669b"];
  const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]).filter(Boolean))].sort();
  const kernels = distinct(data.results, "kernel");
  let drawings = [];

  function add(parent, tag, text = "", className = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
  }

  function groups(rows, key) {
    const found = new Map();
    for (const row of rows) (found.get(key(row)) ?? found.set(key(row), []).get(key(row))).push(row);
    return [...found];
  }

  // Long lists are drawn a page at a time, which is what keeps thousands of results quick.
  function paged(parent, items, size, draw) {
    const [holder, button] = [add(parent, "div"), add(parent, "button")];
    let shown = 0;
    button.onclick = () => {
      draw(holder, items.slice(shown, (shown += size)));
      button.hidden = shown >= items.length;
      button.textContent = `Show more (${items.length - shown} left)`;
    };
    button.onclick();
  }

  function chart(parent, name, rows) {
    const holder = add(parent, "div", "", "chart");
    drawings.push(Promise.resolve().then(() => embed(holder, name, rows))); // once the layout has its width
  }

  // A logarithmic axis is labelled at 1, 2 and 5, or at powers of ten where it is crowded.
  function roundTicks(spec, rows, width) {
    const channels = (spec.spec ?? spec).layer.flatMap((layer) => Object.values(layer.encoding));
    const logarithmic = channels.filter((channel) => channel.scale?.type === "log");
    for (const channel of logarithmic) {
      const fields = { bytes: ["bytes"], rate: ["rate", "roof"], roof: ["rate", "roof"] }[channel.field] ?? ["low", "high"];
      const values = rows.flatMap((row) => fields.map((field) => row[field])).filter(Boolean);
      const [low, high] = [Math.min(...values) / 1.6, Math.max(...values) * 1.6];
      const steps = Math.log10(high / low) * 130 > Math.min(width, 400) ? [1] : [1, 2, 5];
      const ticks = Array.from({ length: 24 }, (_, n) => steps.map((step) => Number(`${step}e${n - 10}`))).flat();
      channel.scale = { type: "log", domain: [low, high], nice: false };
      channel.axis = { ...channel.axis, tickCount: undefined, values: ticks.filter((tick) => low <= tick && tick <= high) };
    }
  }

  function embed(holder, name, rows) {
    const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();
    const [text, line, width] = [colour("--text"), colour("--line"), holder.clientWidth];
    const spec = { ...structuredClone(charts[name]), datasets: { rows }, background: "transparent" };
    const labels = Math.round(width * (name === "tuning" ? 0.4 : 0.27));
    if (spec.facet) spec.spec.width = width - labels - 125;
    else Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
    if (spec.params) spec.params[0].value = data.runs.map((run) => `${run.name.split("_")[0]} ${run.commit}`);
    roundTicks(spec, rows, spec.facet ? spec.spec.width : width);
    spec.config = {
      view: { stroke: null },
      axis: { labelColor: text, titleColor: text, gridColor: line, domainColor: line, tickColor: line },
      axisYDiscrete: { labelLimit: labels, minExtent: labels, ticks: false, labelPadding: 4 },
      header: { labelColor: text, labelLimit: width - labels - 20 },
      legend: { labelColor: text },
      range: { category: distinct(rows, "kernel").map((kernel) => PALETTE[kernels.indexOf(kernel) % 8] ?? PALETTE[0]) },
    };
    const options = { actions: false, logLevel: 1, renderer: rows.length > 400 ? "canvas" : "svg" };
    return vegaEmbed(holder, spec, { ...options, tooltip: { theme: dark.matches ? "dark" : "light" } });
  }

  function section(title, legend, rows) {
    if (!rows.length) return null;
    add(main, "h2", title);
    add(main, "p", legend, "dim");
    return add(main, "section");
  }

  function perDevice(parent, rows, draw) {
    parent.className = "cards";
    for (const [device, own] of groups(rows, (row) => row.device)) {
      const card = add(parent, "div");
      add(card, "h3", `${device} (${KINDS[own[0].kind] ?? own[0].kind})`);
      draw(card, own);
    }
  }

  function showTimes(rows) {
    const parent = section("Kernels side by side", "Median time per launch, with its 95% interval.", rows);
    if (!parent) return;
    perDevice(parent, rows, (card, own) => {
      const mixed = distinct(own, "mode").length > 1;
      paged(card, groups(own, (row) => row.case), 15, (holder, cases) => {
        const named = ([, found]) => found.map((row) => ({ ...row, heading: row.case }));
        const rows = cases.flatMap(named).map((row) => (mixed ? { ...row, shown: `${row.shown} ${row.mode.split(" ")[2]}` } : row));
        chart(holder, "times", rows);
      });
    });
  }

  function showBandwidth(rows) {
    const parent = section("Bandwidth against size", "The dashed line is the best copy of the same bytes.", rows);
    if (parent) perDevice(parent, rows, (card, own) => chart(card, "bandwidth", own));
  }

  function showHistory(tracks) {
    const parent = section("History", "Time by run and commit. A dashed line marks a step; those come first.", tracks);
    if (!parent) return;
    paged(parent, [...tracks].sort((a, b) => b.stepped - a.stepped), 6, (holder, some) => {
      holder.className = "cards";
      for (const track of some) {
        const card = add(holder, "div");
        add(card, "h3", track.case);
        add(card, "p", `${track.kernel} on ${track.device}`, "dim");
        const row = ([run, time, low, high, step]) => ({
          ...data.runs[run], run, time, low, high,
          shown: `${(time * 1e6).toPrecision(4)} µs`, step: step ? `${step.toFixed(2)}×` : "",
        });
        chart(card, "history", track.points.map(row));
      }
    });
  }

  function showTuning(rows) {
    const parent = section("Tuning", "The finalists, by how they differ from the default. The winner is green; ties are amber.", rows);
    if (!parent) return;
    paged(parent, groups(rows, (row) => `${row.case}: ${row.kernel} on ${row.device}`), 5, (holder, some) => {
      for (const [title, own] of some) {
        const winner = own.find((row) => row.place === "winner");
        add(holder, "h3", title);
        add(holder, "p", winner ? `${winner.config}${winner.gain ? `: ${winner.gain}` : ""}` : "no right candidate");
        const best = own.filter((row) => row.time && row.place !== "screened").sort((a, b) => a.time - b.time);
        if (best.length) chart(holder, "tuning", best.map((row) => ({ ...row, heading: "", config: row.change })));
      }
    });
  }

  function showFailures(rows) {
    const parent = section("Failures", "And cases that were declined.", rows);
    if (!parent) return;
    const ordered = [...rows].sort((a, b) => (a.status === "unsupported") - (b.status === "unsupported"));
    paged(parent, ordered, 20, (holder, some) => {
      for (const row of some) {
        const title = `${row.status}: ${row.case}, ${row.kernel} ${row.config ?? ""} on ${row.device}`;
        add(holder, "h3", title, row.status === "unsupported" ? "dim" : "bad");
        add(holder, "p", row.reason);
        if (!row.detail) continue;
        const details = add(holder, "details");
        add(details, "summary", "Output");
        add(details, "pre", row.detail);
      }
    });
  }

  async function draw() {
    const { device, op, case: name } = Object.fromEntries(new FormData(filters));
    const passes = (row) => (!device || row.device === device) && (!op || row.op === op) &&
      row.case.toLowerCase().includes(name.toLowerCase());
    const [results, tuning] = [data.results.filter(passes), data.tuning.filter(passes)];
    const timed = results.filter((row) => row.time);
    for (const drawing of drawings.splice(0)) drawing.then((view) => view.finalize());
    delete document.body.dataset.drawn;
    main.replaceChildren();
    const failed = results.filter((row) => !["ok", "unsupported"].includes(row.status)).length;
    document.getElementById("summary").textContent =
      `${results.length} of ${data.results.length} latest results, ${failed} failed; ` +
      `${data.runs.length} run${data.runs.length === 1 ? "" : "s"}, the last at ${data.runs.at(-1).when} UTC`;
    showTimes(timed);
    showBandwidth(timed.filter((row) => row.rate));
    showHistory(data.history.filter(passes));
    showTuning(tuning);
    showFailures([...results, ...tuning].filter((row) => row.status && row.status !== "ok"));
    document.body.dataset.drawn = (await Promise.all(drawings)).length;
  }

  for (const key of ["device", "op"]) {
    for (const value of distinct([...data.results, ...data.tuning], key)) filters.elements[key].add(new Option(value, value));
  }
  let timer, width = innerWidth;
  const soon = () => (clearTimeout(timer), (timer = setTimeout(draw, 150)));
  filters.oninput = dark.onchange = soon;
  filters.onsubmit = (event) => event.preventDefault();
  onresize = () => width !== (width = innerWidth) && soon();
  draw();
})();
