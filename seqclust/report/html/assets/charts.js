// The heat map, the ordination and the histogram.
{
  const { items, maxValue, colors: stops } = data.heatmap;
  const levels = atob(data.heatmap.levels),
    sideLength = items.length,
    STRIP_WIDTH = 10,
    MARGIN = STRIP_WIDTH + 3,
    LEGEND_HEIGHT = 46;
  const createCanvas = (width, height) => Object.assign(document.createElement("canvas"), { width, height });

  const ramp = createCanvas(256, 1),
    rampContext = ramp.getContext("2d");
  const gradient = rampContext.createLinearGradient(0, 0, 256, 0);
  stops.forEach((color, index) => gradient.addColorStop(index / (stops.length - 1), color));
  drawRectangle(rampContext, gradient, 0, 0, 256, 1);
  const colorByLevel = new Uint32Array(rampContext.getImageData(0, 0, 256, 1).data.buffer);
  const pixels = new Uint32Array(sideLength * sideLength).map((_, index) => colorByLevel[levels.charCodeAt(index)]);
  const image = createCanvas(sideLength, sideLength);
  image.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), sideLength), 0, 0);

  let cellSize = 1;
  registerChart(getElement("heatmap"), (context, _, height) => {
    const size = height - MARGIN - LEGEND_HEIGHT,
      bottom = MARGIN + size;
    cellSize = size / sideLength;
    context.imageSmoothingEnabled = cellSize < 1;
    context.imageSmoothingQuality = "high";
    context.drawImage(image, MARGIN, MARGIN, size, size);
    items.forEach((item, index) => {
      drawRectangle(context, getColor(getCluster(item)), 0, MARGIN + index * cellSize, STRIP_WIDTH, cellSize + 0.5);
      drawRectangle(context, getColor(getCluster(item)), MARGIN + index * cellSize, 0, cellSize + 0.5, STRIP_WIDTH);
    });
    drawXAxis(context, createScale(0, maxValue, MARGIN, bottom), bottom + 4, bottom + 12, "dissimilarity");
    context.drawImage(ramp, MARGIN, bottom + 4, size, 8);
  });
  addTooltip(getElement("heatmap"), (...point) => {
    const [column, row] = point.map((coordinate) => Math.floor((coordinate - MARGIN) / cellSize));
    if (!(row in items && column in items)) return null;
    const value = (levels.charCodeAt(row * sideLength + column) / 255) * maxValue;
    return `${describeItem(items[row])}\n${describeItem(items[column])}\ndissimilarity ≈ ${value.toPrecision(2)}`;
  });
}

if (data.ordination) {
  const { x: xs, y: ys, titles } = data.ordination;
  const radius = clamp(50 / Math.sqrt(itemCount), 1.6, 5),
    MAX_NUMBERED_CLUSTERS = 10;
  const [xExtent, yExtent] = [xs, ys].map(getExtent);
  const halfRange = 0.56 * Math.max(xExtent[1] - xExtent[0], yExtent[1] - yExtent[0]); // both axes have one scale
  const createCenteredScale = ([low, high], from, to) =>
    createScale((low + high) / 2 - halfRange, (low + high) / 2 + halfRange, from, to);
  const smallClustersFirst = [...data.ids.keys()].sort((a, b) => (getCluster(b) >>> 0) - (getCluster(a) >>> 0));
  let x, y;

  const traceCircle = (context, item, size) => {
    context.beginPath();
    context.arc(x(xs[item]), y(ys[item]), size, 0, 2 * Math.PI);
  };

  function drawClusterNumbers(context) {
    const labelPositions = [];
    context.font = "bold 13px system-ui, sans-serif";
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 3, lineJoin: "round", textAlign: "center" });
    data.clusters.representative.slice(0, MAX_NUMBERED_CLUSTERS).forEach((id, cluster) => {
      const item = data.ids.indexOf(id),
        position = [x(xs[item]) + 11, y(ys[item]) - 11];
      if (labelPositions.some(([left, top]) => Math.hypot(left - position[0], top - position[1]) < 24)) return;
      labelPositions.push(position);
      context.strokeText(cluster, ...position);
      drawText(context, cluster, ...position, "center");
    });
  }

  registerChart(getElement("ordination"), (context, width, height) => {
    const size = width - 66;
    [x, y] = [
      createCenteredScale(xExtent, 58, 58 + size),
      createCenteredScale(yExtent, height - 40, height - 40 - size),
    ];
    drawXAxis(context, x, y.to, y.from, titles[0]);
    drawYAxis(context, y, x.from, x.to, titles[1] ?? "");
    context.globalAlpha = 0.75;
    for (const item of smallClustersFirst) {
      context.fillStyle = getColor(getCluster(item));
      traceCircle(context, item, radius);
      context.fill();
    }
    context.globalAlpha = 1;
    for (const item of matches) {
      traceCircle(context, item, radius + 3);
      context.stroke();
    }
    drawClusterNumbers(context);
  });
  addTooltip(getElement("ordination"), (left, top) => {
    const getDistance = (item) => Math.hypot(x(xs[item]) - left, y(ys[item]) - top);
    const nearest = smallClustersFirst.reduce((best, item) => (getDistance(item) < getDistance(best) ? item : best));
    return getDistance(nearest) < 10 ? describeItem(nearest) : null;
  });
}

registerChart(getElement("histogram"), (context, width, height) => {
  const { edges, within, between, cut, kind } = data.histogram;
  const x = createScale(0, Math.max(edges.at(-1), cut), 58, width - 16);
  // A square-root scale, since nearly all pairs between families fall in the last bin.
  const y = createScale(0, Math.sqrt(Math.max(...within, ...between)), height - 40, 44);
  drawXAxis(context, x, y.to, y.from, "dissimilarity");
  const tickValues = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75].map(Math.sqrt).filter((root) => root <= y.high);
  drawYAxis(
    context,
    y,
    x.from,
    x.to,
    "pairs (square-root scale)",
    (root) => `${formatNumber(100 * root ** 2)}%`,
    tickValues,
  );
  [
    [within, "within clusters", "#0072b2"],
    [between, "between clusters", "#e69f00"],
  ].forEach(([fractions, name, color], index) => {
    const barWidth = (x(edges[1]) - x(0) - 2) / 2;
    fractions
      .map(Math.sqrt)
      .forEach((root, bin) =>
        drawRectangle(context, color, x(edges[bin]) + 1 + index * barWidth, y(root), barWidth, y(0) - y(root)),
      );
    drawRectangle(context, color, x.from + 130 * index, 3, 11, 11);
    drawText(context, name, x.from + 130 * index + 16, 9);
  });
  context.setLineDash([5, 4]);
  context.moveTo(x(cut), y.to - 20);
  context.lineTo(x(cut), y.from);
  context.stroke();
  const isRight = x(cut) > width / 2;
  drawText(context, `${kind} ${formatNumber(cut)}`, x(cut) + (isRight ? -6 : 6), y.to - 13, isRight ? "right" : "left");
});
