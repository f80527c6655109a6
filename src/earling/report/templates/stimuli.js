// A cue plot's groups are called tokens-SET-PANEL-ROW-ROW..., with a row for each marker in turn.
(() => {
  const data = document.currentScript.previousElementSibling, section = data.parentElement;
  const tokens = JSON.parse(data.textContent), status = section.querySelector("[role=status]");
  const NEAR = 14; // pixels, since the markers are too small to hit
  const markers = [...section.querySelectorAll("g[id^='tokens-']")].flatMap((group) => {
    const rows = group.id.split("-").slice(3);
    group.closest("svg").style.cursor = "pointer";
    return [...group.querySelectorAll("use")].map((marker, at) => ((marker.dataset.row = rows[at]), marker));
  });

  function nearest(event) {
    let best, least = NEAR;
    for (const marker of event.target.closest("svg") ? markers : []) {
      const box = marker.getBoundingClientRect();
      const away = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
      if (away < least) [best, least] = [marker, away];
    }
    return best;
  }

  section.addEventListener("click", (event) => {
    const token = tokens[(event.target.closest("[data-row]") ?? nearest(event))?.dataset.row];
    if (!token) return;
    status.textContent = token.name;
    playExcerpt(token, token.start, token.end, status);
  });
})();
