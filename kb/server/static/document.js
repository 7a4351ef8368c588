// Lights up a fact's mentions in the text while the pointer or the focus is on it.

const mentions = [...document.querySelectorAll(".mention[data-start]")];

function light({ target }) {
  const listed = target.closest("[data-spans]")?.dataset.spans.trim().split(" ") ?? [];
  const spans = listed.map((span) => span.split("-").map(Number));
  for (const mention of mentions) {
    const at = Number(mention.dataset.start);
    mention.classList.toggle("lit", spans.some(([start, end]) => start <= at && at < end));
  }
}

for (const name of ["pointerover", "focusin"]) document.body.addEventListener(name, light);
