// The browser side of every widget. frontend.py is the kernel side.
const CHUNK_BYTES = 2_000_000; // the Jupyter server drops messages over 10 MiB
const ARROW_DIRECTIONS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const LOG_SLIDER_STEPS = 50;
const POLL_INTERVAL_MS = 100;
const UPLOAD_LABEL = "Your own file";

// By default an arrow key moves a log slider by 10%, or too little to change its readout.
function stepLogSlider(event) {
  const control = event.target.closest(".sparsekit-log");
  const direction = ARROW_DIRECTIONS[event.key];
  if (!control || !direction || !event.target.matches(".noUi-handle")) return;
  event.preventDefault();
  event.stopPropagation();
  const slider = control.querySelector(".noUi-target").noUiSlider;
  const readout = control.querySelector(".widget-readout");
  const { min, max } = slider.options.range;
  const initialText = readout.textContent;
  for (let i = 0; i < LOG_SLIDER_STEPS && readout.textContent === initialText; i++) {
    slider.set(Number(slider.get()) + (direction * (max - min)) / LOG_SLIDER_STEPS);
  }
}

// Playback would overwrite the value that the user is dragging.
function pausePlayer({ target }) {
  const player = target.closest(".slider-container")?.closest(".sparsekit-player");
  player?.querySelector(".fa-pause")?.click();
}

function addUploadButton(model, el) {
  const input = Object.assign(document.createElement("input"), {
    type: "file",
    accept: model.get("accept"),
    hidden: true,
  });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button",
    textContent: UPLOAD_LABEL,
    style: "width: auto; min-width: 100px",
    onclick: () => input.click(),
  });
  el.append(button, input);

  // The kernel requests each chunk, so it can reject a file before any content is sent.
  let file;
  input.onchange = () => {
    [file] = input.files;
    if (file) model.send({ name: file.name, size: file.size });
  };
  model.on("msg:custom", async ({ start }) => {
    if (start === undefined || !file) return; // not a chunk request, or one for another view
    if (start === null) {
      file = undefined;
      input.value = "";
      button.textContent = UPLOAD_LABEL;
      return;
    }
    button.textContent = `${Math.round((100 * start) / file.size)}%`;
    model.send({ start }, undefined, [await file.slice(start, start + CHUNK_BYTES).arrayBuffer()]);
  });
}

function attachToExplorer(model, explorer) {
  explorer.querySelector("img").alt = model.get("alt");
  // Otherwise typing "m" in a dropdown converts the cell to Markdown.
  for (const dropdown of explorer.querySelectorAll("select")) {
    dropdown.setAttribute("data-lm-suppress-shortcuts", "true");
  }
  explorer.addEventListener("keydown", stepLogSlider, { capture: true });
  explorer.addEventListener("pointerdown", pausePlayer, { capture: true });
  model.set("pixel_ratio", Math.min(Math.ceil(devicePixelRatio), 2));
  model.save_changes();
}

async function render({ model: viewModel, el, host, signal }) {
  const model = await host.getModel(viewModel.get("state_reference"));
  if (model.get("accept")) addUploadButton(model, el);
  model.on("msg:custom", ({ echo }) => {
    if (echo) model.send({ echo });
  });

  // The enclosing widget may not be in the document yet.
  const timer = setInterval(() => {
    const explorer = el.closest(".sparsekit-explorer");
    if (!explorer?.querySelector("img")) return;
    clearInterval(timer);
    attachToExplorer(model, explorer);
  }, POLL_INTERVAL_MS);

  signal.addEventListener("abort", () => {
    clearInterval(timer);
    model.send({ removed: true });
  });
}

export default { render };
