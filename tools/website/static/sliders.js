// All frames of a slider are already in the DOM, so an input event only toggles visibility.
document.addEventListener("input", ({ target }) => {
  const slider = target.closest(".slider");
  if (!slider) return;
  const frames = slider.querySelectorAll("figure");
  frames.forEach((frame, n) => frame.toggleAttribute("data-shown", n === target.valueAsNumber));
  const { value } = frames[target.valueAsNumber].dataset;
  slider.querySelector("output").textContent = target.ariaValueText = value;
});
