// One player for the whole page, however many times this is included.
window.playExcerpt ??= (() => {
  const player = new Audio();
  let timer, playing;

  function play(strip, start, end, status) {
    clearTimeout(timer);
    player.pause();
    if (playing !== strip.source) player.src = playing = strip.source;
    player.currentTime = Math.max(0, start - strip.origin);
    const stop = () => {
      const left = end - strip.origin - player.currentTime;
      if (left < 0.005 || player.ended) player.pause();
      else timer = setTimeout(stop, 1000 * left);
    };
    player.play().then(stop, (error) => {
      if (error.name !== "AbortError") status.textContent = " Cannot play: the recording has moved, or this browser lacks its format.";
    });
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-token]");
    if (!button) return;
    const token = JSON.parse(button.dataset.token);
    play(token, token.start, token.end, button);
  });
  return play;
})();
