// Draws each <div class="plot">, from the JSON at its data-plot-url or in its <script> child.
// A point whose customdata is a link, or starts with one, opens it when clicked, and says the way back.
"use strict";

(() => {
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false, // That button would upload patients' values.
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
    doubleClick: "reset",
    showTips: false,
  };

  function say(plot, words) {
    const message = document.createElement("p");
    message.className = "plot-message";
    message.setAttribute("role", "status");
    message.textContent = words;
    plot.replaceChildren(message);
  }

  async function load(plot) {
    const embedded = plot.querySelector('script[type="application/json"]');
    if (embedded) return JSON.parse(embedded.textContent);
    say(plot, "Drawing the plot…");
    const response = await fetch(plot.dataset.plotUrl, { headers: { Accept: "application/json" } });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  }

  // Only a path on this server counts as a link.
  function linkOf(event) {
    const [path] = [event.points[0]?.customdata].flat();
    if (typeof path !== "string" || !path.startsWith("/")) return null;
    const link = new URL(path, location.href);
    return link.origin === location.origin ? link : null;
  }

  function followLinks(canvas) {
    const setCursor = (cursor) =>
      canvas.querySelectorAll(".nsewdrag").forEach((area) => (area.style.cursor = cursor));
    canvas.on("plotly_hover", (event) => setCursor(linkOf(event) ? "pointer" : ""));
    canvas.on("plotly_unhover", () => setCursor(""));
    canvas.on("plotly_click", (event) => {
      const link = linkOf(event);
      if (!link) return;
      const anchor = canvas.closest("main [id]")?.id;
      link.searchParams.set("back", location.pathname + location.search + (anchor ? `#${anchor}` : ""));
      if (event.event.ctrlKey || event.event.metaKey) window.open(link);
      else location.assign(link);
    });
  }

  // Plotly takes every touch for a drag, and a page of plots could not be scrolled. It gets touches
  // only between a press of Zoom or Pan and a reset. A tap still reaches it, as a click.
  function letSwipesScroll(plot) {
    let dragging = false;
    plot.addEventListener("click", (event) => {
      const button = event.target.closest(".modebar-btn");
      if (button) dragging = button.dataset.attr === "dragmode";
    }, true);
    plot.addEventListener("touchstart", (event) => dragging || event.stopPropagation(), { capture: true, passive: true });
  }

  async function draw(plot) {
    try {
      const { data, layout } = await load(plot);
      const canvas = document.createElement("div");
      plot.replaceChildren(canvas);
      const zoomable = layout.dragmode !== false && data.length > 0;
      const displayModeBar = zoomable && (matchMedia("(hover: none)").matches || "hover");
      await Plotly.newPlot(canvas, data, layout, { ...config, displayModeBar });
      letSwipesScroll(plot);
      followLinks(canvas);
      plot.dataset.plotState = "drawn";
    } catch {
      say(plot, "The plot could not be drawn. Reload the page to try again.");
      plot.dataset.plotState = "failed";
    }
  }

  const drawAll = () => document.querySelectorAll("div.plot").forEach(draw);
  if (document.readyState === "complete") drawAll();
  else document.addEventListener("DOMContentLoaded", drawAll);
})();
