// Every step is already in the page. This only chooses which one shows.
const walks = [...document.querySelectorAll(".walk")];
const choices = [...document.querySelectorAll("#decode nav button")];

function choose(chosen) {
  walks.forEach((walk, at) => walk.classList.toggle("shown", at === chosen));
  choices.forEach((choice, at) => choice.setAttribute("aria-pressed", at === chosen));
}

for (const walk of walks) {
  const [back, next, slider, counter] = walk.querySelector(".controls").children;
  const panels = [...walk.querySelectorAll(".panel")];
  const show = (step) => {
    const rules = JSON.parse(panels[step].dataset.rules);
    panels.forEach((panel, at) => panel.classList.toggle("shown", at === step));
    walk.querySelectorAll(".rf-bit").forEach((bit, at) => bit.classList.toggle("rf-current", rules.includes(at)));
    slider.value = step;
    counter.value = `Step ${step + 1} of ${panels.length}`;
    back.disabled = step === 0;
    next.disabled = step === panels.length - 1;
  };
  back.onclick = () => show(slider.valueAsNumber - 1);
  next.onclick = () => show(slider.valueAsNumber + 1);
  slider.oninput = () => show(slider.valueAsNumber);
  show(0);
}
choices.forEach((choice, at) => (choice.onclick = () => choose(at)));
choose(0);
document.body.classList.add("live");
