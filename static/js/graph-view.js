// Pan and zoom. Panning is the viewport's own scrolling, so touch, wheel and keyboard focus need no help.
const MOST = 2;
const READABLE = 0.7;

export class View extends EventTarget {
  scale = 1;

  constructor(viewport, svg) {
    super();
    Object.assign(this, { viewport, svg, extent: svg.viewBox.baseVal });
    viewport.addEventListener("scroll", () => this.dispatchEvent(new Event("move")));
    new ResizeObserver(() => this.dispatchEvent(new Event("move"))).observe(viewport);
    this.#dragToPan();
    this.#wheelToZoom();
    this.#pinchToZoom();
  }

  get fitting() {
    const { clientWidth, clientHeight } = this.viewport;
    return Math.min(1, (clientWidth - 1) / this.extent.width, clientHeight / this.extent.height);
  }

  // The part of the drawing that is in sight, in the drawing's own units.
  get visible() {
    const frame = this.viewport.getBoundingClientRect();
    return { ...this.#toDrawing(frame.left, frame.top), width: frame.width / this.scale, height: frame.height / this.scale };
  }

  // Show everything if it would still be readable, and otherwise the given node.
  open(node) {
    const fits = this.fitting >= READABLE;
    // Any other scale makes the browser lay out every label again, which a large graph feels.
    const scale = fits ? this.fitting : this.viewport.clientWidth < 600 ? READABLE : 1;
    if (scale !== 1) this.zoom(scale);
    if (node && !fits) this.centre(node);
  }

  // The point of the screen that is given stays over the same point of the drawing.
  zoom(scale, clientX, clientY) {
    const frame = this.viewport.getBoundingClientRect();
    clientX ??= frame.left + frame.width / 2;
    clientY ??= frame.top + frame.height / 2;
    const before = this.#toDrawing(clientX, clientY);
    this.scale = Math.min(MOST, Math.max(Math.min(this.fitting, 0.25), scale));
    this.svg.setAttribute("width", Math.floor(this.extent.width * this.scale));
    this.svg.setAttribute("height", Math.floor(this.extent.height * this.scale));
    this.svg.classList.toggle("far", this.scale < 0.25);
    const after = this.#toDrawing(clientX, clientY);
    this.viewport.scrollBy((before.x - after.x) * this.scale, (before.y - after.y) * this.scale);
    this.dispatchEvent(new Event("move"));
  }

  centre(node) {
    if (this.scale < READABLE) this.zoom(1);
    const { left, top, width, height } = node.getBoundingClientRect();
    this.centreOn(this.#toDrawing(left + width / 2, top + height / 2));
  }

  centreOn(point) {
    const { x, y, width, height } = this.visible;
    this.viewport.scrollBy((point.x - x - width / 2) * this.scale, (point.y - y - height / 2) * this.scale);
  }

  #toDrawing(clientX, clientY) {
    const { left, top } = this.svg.getBoundingClientRect();
    return { x: (clientX - left) / this.scale + this.extent.x, y: (clientY - top) / this.scale + this.extent.y };
  }

  #dragToPan() {
    let travelled = 0;
    this.viewport.addEventListener("dragstart", (event) => event.preventDefault());
    this.viewport.addEventListener("pointerdown", () => (travelled = 0));
    this.viewport.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "mouse" || event.buttons !== 1) return;
      travelled += Math.hypot(event.movementX, event.movementY);
      // Capturing also sends the click that ends a drag here, and not to the node under the pointer.
      if (travelled > 4) this.viewport.setPointerCapture(event.pointerId);
      this.viewport.scrollBy(-event.movementX, -event.movementY);
    });
  }

  #wheelToZoom() {
    const onWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a touchpad's pinch also arrives with ctrlKey
      event.preventDefault();
      const step = Math.max(-30, Math.min(30, event.deltaY));
      this.zoom(this.scale * Math.exp(-step / 100), event.clientX, event.clientY);
    };
    this.viewport.addEventListener("wheel", onWheel, { passive: false });
  }

  #pinchToZoom() {
    let spread = null;
    const onTouch = (event) => {
      if (event.touches.length !== 2) return void (spread = null);
      if (event.cancelable) event.preventDefault();
      const [a, b] = event.touches;
      const now = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      if (spread) this.zoom((this.scale * now) / spread, (a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2);
      spread = now;
    };
    for (const type of ["touchstart", "touchmove", "touchend"]) {
      this.viewport.addEventListener(type, onTouch, { passive: false });
    }
  }
}
