// A small map of the whole graph, shown while much of it is out of sight. Pressing on it goes there.
const [WIDTH, HEIGHT, LEAST] = [180, 130, 40];
const COLOURS = {
  "--blue": ["running", "found"],
  "--red": ["failed", "removed"],
  "--amber": ["waiting", "changed", "invalidated"],
  "--green": ["succeeded", "added"],
};

export function addOverview(canvas, view, nodes) {
  const { extent } = view;
  const fit = Math.min(WIDTH / extent.width, HEIGHT / extent.height);
  const [width, height] = [extent.width, extent.height].map((side) => Math.max(LEAST, Math.round(side * fit)));
  const [across, down] = [width / extent.width, height / extent.height];
  const box = nodes[0].querySelector(".box");
  const size = [box.width.baseVal.value * across, box.height.baseVal.value * down].map((side) => Math.max(1.5, side));
  const corners = nodes.map((node) => node.transform.baseVal[0].matrix);
  Object.assign(canvas, { width: width * 2, height: height * 2 });
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(2, 2);

  function paint() {
    canvas.hidden = view.scale < view.fitting * 1.3;
    if (canvas.hidden) return;
    const style = getComputedStyle(canvas);
    const fill = (name, wanted) => {
      pen.fillStyle = style.getPropertyValue(name);
      nodes.forEach((node, n) => {
        if (wanted(node.classList)) pen.fillRect((corners[n].e - extent.x) * across, (corners[n].f - extent.y) * down, ...size);
      });
    };
    pen.clearRect(0, 0, width, height);
    fill("--line-strong", () => true);
    for (const [name, tones] of Object.entries(COLOURS).reverse()) {
      fill(name, (classes) => tones.some((tone) => classes.contains(tone)));
    }
    const seen = view.visible;
    pen.strokeStyle = style.getPropertyValue("--text");
    pen.strokeRect((seen.x - extent.x) * across, (seen.y - extent.y) * down, seen.width * across, seen.height * down);
  }

  function go(event) {
    if (event.buttons !== 1) return;
    const frame = canvas.getBoundingClientRect();
    const x = extent.x + ((event.clientX - frame.left) / frame.width) * extent.width;
    view.centreOn({ x, y: extent.y + ((event.clientY - frame.top) / frame.height) * extent.height });
  }

  canvas.addEventListener("pointerdown", go);
  canvas.addEventListener("pointermove", go);
  view.addEventListener("move", paint);
  return paint;
}
