// A transparent canvas over one axes of the figure. A stroke is sent when the pointer is released.
const SCALE = 1000; // coordinates and widths are in thousandths of the image
const MIN_POINT_DISTANCE = 10;

async function render({ model: viewModel, el, host, signal }) {
  const model = await host.getModel(viewModel.get("state_reference"));
  const canvas = document.createElement("canvas");
  canvas.setAttribute("aria-label", "Draw strokes here");
  canvas.style.cssText = "width:100%;height:100%;cursor:crosshair;touch-action:none";
  el.append(canvas);
  let activeStroke = null; // [brush, width, x, y, x, y, ...]

  function drawStrokes() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.lineCap = context.lineJoin = "round";
    const strokes = [...model.get("value"), ...(activeStroke ? [activeStroke] : [])];
    for (const [brush, width, ...points] of strokes) {
      context.strokeStyle = model.get("colors")[brush - 1];
      context.lineWidth = (width * Math.max(canvas.width, canvas.height)) / SCALE;
      context.beginPath();
      for (let i = 0; i < points.length; i += 2)
        context.lineTo((points[i] * canvas.width) / SCALE, (points[i + 1] * canvas.height) / SCALE);
      context.stroke();
    }
  }

  function getPoint({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const fractions = [(clientX - left) / width, (clientY - top) / height];
    return fractions.map((fraction) => Math.round(SCALE * fraction));
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    activeStroke = [model.get("brush"), model.get("width"), ...getPoint(event), ...getPoint(event)];
    drawStrokes();
  };
  canvas.onpointermove = (event) => {
    if (!activeStroke) return;
    const [x, y] = getPoint(event);
    if (Math.hypot(x - activeStroke.at(-2), y - activeStroke.at(-1)) < MIN_POINT_DISTANCE) return;
    activeStroke.push(x, y);
    drawStrokes();
  };
  canvas.onlostpointercapture = () => {
    const stroke = activeStroke;
    activeStroke = null;
    model.set("value", [...model.get("value"), stroke]);
    model.save_changes();
  };
  model.on("change:value", drawStrokes);
  const observer = new ResizeObserver(drawStrokes);
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
}

export default { render };
