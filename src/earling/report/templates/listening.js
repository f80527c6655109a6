{% include "player.js" %}

(() => {
  // The block keeps several views on one page apart. Text goes in as text, never as markup.
  const data = document.currentScript.previousElementSibling.previousElementSibling;
  const home = data.previousElementSibling.previousElementSibling;
  const LEFT = 46, TOP = 6, PITCH = 84, HEIGHT = 156, POINT = 0.06, GAP_MS = 30;
  const play = window.playExcerpt;

  function add(parent, tag, attributes = {}, text = "") {
    const drawn = tag === "svg" || parent instanceof SVGElement;
    const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  function drawPitch(svg, strip, x, width) {
    const sorted = [...strip.hertz].sort((a, b) => a - b);
    if (!sorted.length) return;
    // Octave slips of the tracker must not flatten the rest, nor a level tone look like a wave.
    const [a, b] = [0.04, 0.96].map((share) => sorted[Math.floor(share * sorted.length)]);
    const spare = Math.max(1.15, Math.sqrt(2 * a / b));
    const low = a / spare, high = b * spare;
    const y = (hertz) => TOP + PITCH * Math.log(high / hertz) / Math.log(high / low);
    for (const hertz of [low * 1.08, high / 1.08].map((h) => Math.round(h / 5) * 5)) {
      add(svg, "path", { class: "rule", d: `M${LEFT} ${y(hertz)}H${width}` });
      add(svg, "text", { class: "axis", x: LEFT - 4, y: y(hertz) + 4 }, `${hertz} Hz`);
    }
    let path = "", last = -Infinity;
    strip.ms.forEach((ms, at) => {
      const hertz = strip.hertz[at];
      if (hertz < low || hertz > high) return;
      const joined = ms - last < GAP_MS && Math.abs(Math.log(hertz / strip.hertz[at - 1])) < 0.3;
      path += `${joined ? "L" : "M"}${x(strip.start + ms / 1000).toFixed(1)} ${y(hertz).toFixed(1)}h0`;
      last = ms;
    });
    add(svg, "path", { class: "pitch", d: path });
  }

  function drawUnit(svg, strip, unit, x, status) {
    const reach = unit.start === unit.end ? POINT : 0;
    const left = x(Math.max(unit.start - reach, strip.start)), right = x(Math.min(unit.end + reach, strip.end));
    const middle = (left + right) / 2, width = Math.max(right - left, 1);
    const sure = unit.sure === undefined ? "" : `probability ${unit.sure.toFixed(2)}`;
    const title = [unit.word, unit.text, `label ${unit.label}`, sure, unit.note, `${unit.start.toFixed(2)} s`].filter(Boolean).join(", ");
    const group = add(svg, "g", { class: `unit ${unit.mark || ""}`, tabindex: 0, role: "button" });
    add(group, "title", {}, title);
    add(group, "rect", { class: "span", x: left, y: 0, width, height: HEIGHT });
    add(group, "text", { class: "label", x: middle, y: 110 }, unit.label);
    if (sure) add(group, "rect", { class: "sure", x: left + 2, y: 115, width: Math.max(0, unit.sure * (width - 4)), height: 4 });
    add(group, "text", { x: middle, y: 134 }, unit.text || "");
    add(group, "text", { x: middle, y: unit.text ? 149 : 134 }, unit.below || "");
    group.onclick = () => {
      status.textContent = ` ${title}`;
      play(strip, unit.start - 2 * reach, unit.end + 2 * reach, status);
    };
    group.onkeydown = (event) => event.key === "Enter" && group.onclick();
  }

  // The pixels a second at which nine in ten labels clear their neighbour.
  function roomForLabels(units) {
    const needs = units.slice(1).map((unit, at) => {
      const apart = (unit.start + unit.end - units[at].start - units[at].end) / 2;
      return 5.5 * (unit.label.length + units[at].label.length) / apart || 0;
    });
    return needs.sort((a, b) => a - b)[Math.floor(0.9 * needs.length)] ?? 0;
  }

  function draw(section, strip) {
    if (section.querySelector("svg")) return;
    const header = section.firstChild, status = add(header, "span", { role: "status" });
    header.querySelector("button").onclick = () => play(strip, strip.start, strip.end, status);
    const seconds = strip.end - strip.start;
    const scale = Math.min(Math.max((section.clientWidth - LEFT) / seconds, 130, roomForLabels(strip.units)), 420);
    const x = (time) => LEFT + (time - strip.start) * scale, width = Math.floor(x(strip.end));
    const svg = add(add(section, "div", { class: "scroll" }), "svg", { width, height: HEIGHT, viewBox: `0 0 ${width} ${HEIGHT}` });
    for (const unit of strip.units) drawUnit(svg, strip, unit, x, status);
    drawPitch(svg, strip, x, width);
  }

  // An hour has hundreds of strips, so each is drawn when it comes near.
  const strips = new Map();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      draw(target, strips.get(target));
    }
  }, { rootMargin: "1000px" });
  JSON.parse(data.textContent).forEach((strip) => {
    const section = add(home, "section", { class: "strip" }), header = add(section, "header");
    if (strip.heading) add(header, "b", {}, strip.heading);
    add(header, "button", { type: "button" }, "▶ Play");
    add(header, "span", {}, `${strip.name}, ${strip.start.toFixed(1)}–${strip.end.toFixed(1)} s`);
    strips.set(section, strip);
  });
  [...strips].forEach(([section, strip], number) => (number < 12 ? draw(section, strip) : watcher.observe(section)));
  addEventListener("beforeprint", () => strips.forEach((strip, section) => draw(section, strip)));
})();
