// Presses the queue's buttons by their keys.

addEventListener("keydown", (event) => {
  // A key that is held down must not judge facts that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, textarea")) return;
  for (const button of document.querySelectorAll("button[aria-keyshortcuts]")) {
    if (button.getAttribute("aria-keyshortcuts") === event.key.toUpperCase()) {
      event.preventDefault();
      button.click();
    }
  }
});
