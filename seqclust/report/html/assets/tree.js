// The tree. Zooming changes only which rows are in view, so branch lengths keep their scale.
const treeView = (() => {
  const { children, depths, rows, scaleName } = data.tree;
  const canvas = getElement("tree");
  const TOP_MARGIN = 8,
    BOTTOM_MARGIN = 40,
    MIN_ID_HEIGHT = 12,
    MAX_ROW_HEIGHT = 20,
    MAX_HEIGHT = 720;
  const leafByRow = [];
  data.ids.forEach((_, leaf) => (leafByRow[rows[leaf]] = leaf));
  const [minDepth, maxDepth] = getExtent(depths);

  const fitsAllIds = itemCount * MIN_ID_HEIGHT <= 1.7 * MAX_HEIGHT;
  const plotHeight = fitsAllIds
    ? clamp(itemCount * MAX_ROW_HEIGHT, 0, Math.max(MAX_HEIGHT, itemCount * MIN_ID_HEIGHT))
    : MAX_HEIGHT;
  canvas.style.height = `${plotHeight + TOP_MARGIN + BOTTOM_MARGIN}px`;
  const minVisibleRows = Math.min(itemCount, plotHeight / MAX_ROW_HEIGHT);
  // With hundreds of clusters the whole tree is illegible, so the initial view shows its first rows.
  let firstRow = 0,
    visibleRows = data.clusters.size.length > 300 ? Math.min(itemCount, 2000) : itemCount;
  const isTooSmall = (cluster) => cluster >= 0 && (data.clusters.size[cluster] * plotHeight) / visibleRows < 1.5;
  const getRow = (y) => firstRow + ((y - TOP_MARGIN) / plotHeight) * visibleRows;
  const y = (row) => TOP_MARGIN + ((row + 0.5 - firstRow) / visibleRows) * plotHeight;

  function drawBranches(context, x) {
    const paths = new Map();
    const getPath = (node) => {
      const color =
        getCluster(node) < 0 ? MUTED_COLOR : isTooSmall(getCluster(node)) ? GRID_COLOR : getColor(getCluster(node));
      return paths.get(color) ?? paths.set(color, new Path2D()).get(color);
    };
    const getClampedY = (row) => clamp(y(row), -1, plotHeight + TOP_MARGIN + 1);
    children.forEach((child, index) => {
      const parent = itemCount + (index >> 1),
        from = getClampedY(rows[parent]),
        to = getClampedY(rows[child]);
      if (from === to && to !== y(rows[child])) return;
      getPath(parent).moveTo(x(depths[parent]), from);
      getPath(parent).lineTo(x(depths[parent]), to);
      getPath(child).moveTo(x(depths[parent]), to);
      getPath(child).lineTo(x(depths[child]), to);
    });
    context.lineWidth = clamp(plotHeight / visibleRows / 2, 0.6, 1.5);
    for (const [color, path] of paths) {
      context.strokeStyle = color;
      context.stroke(path);
    }
  }

  // Draws a numbered bar for each run of leaves in one cluster, then their ids or the cluster's representative.
  function drawLeaves(context, left, width) {
    const height = plotHeight / visibleRows,
      last = Math.min(itemCount, Math.ceil(firstRow + visibleRows)),
      textLeft = left + 56;
    const drawLabel = (text, offsetY) =>
      drawText(context, truncateText(context, text, width - textLeft), textLeft, offsetY);
    context.font = `${height < MIN_ID_HEIGHT ? 11 : Math.min(height - 2, 12)}px system-ui, sans-serif`;
    for (let row = Math.floor(firstRow), start = row; row < last; row++) {
      const leaf = leafByRow[row],
        cluster = getCluster(leaf);
      if (matches.has(leaf))
        drawRectangle(context, "#ffe45c", left + 14, y(row) - Math.max(height, 2) / 2, width, Math.max(height, 2));
      if (height >= MIN_ID_HEIGHT)
        drawLabel([data.ids[leaf], data.referenceLabels?.[leaf]].filter(Boolean).join("  ·  "), y(row));
      if (row + 1 < last && getCluster(leafByRow[row + 1]) === cluster) continue;
      const runHeight = (row + 1 - start) * height,
        middle = y((start + row) / 2);
      drawRectangle(
        context,
        getColor(isTooSmall(cluster) ? -1 : cluster),
        left,
        y(start - 0.5),
        12,
        runHeight - (runHeight > 6),
      );
      if (cluster >= 0 && runHeight >= MIN_ID_HEIGHT) {
        drawText(context, cluster, left + 17, middle, "left", MUTED_COLOR);
        const { representative, size } = data.clusters;
        if (height < MIN_ID_HEIGHT)
          drawLabel(`${formatInteger(size[cluster])} items, represented by ${representative[cluster]}`, middle);
      }
      start = row + 1;
    }
  }

  const paint = registerChart(canvas, (context, width) => {
    const x = createScale(minDepth, maxDepth, 12, width - Math.min(390, width / 2));
    drawXAxis(context, x, TOP_MARGIN, TOP_MARGIN + plotHeight, scaleName, (tick) =>
      formatNumber(maxDepth > 0 ? tick : -tick),
    );
    context.rect(0, TOP_MARGIN, width, plotHeight);
    context.clip();
    drawBranches(context, x);
    drawLeaves(context, x.to + 6, width);
    const [from, to] = [firstRow + 1, firstRow + visibleRows].map((row) => formatInteger(Math.round(row)));
    getElement("rows").textContent = `Leaves ${from} to ${to} of ${formatInteger(itemCount)}`;
  });

  // Shows `rowCount` rows, with `row` at `fraction` of the height.
  function setView(row, rowCount, fraction = 0.5) {
    visibleRows = clamp(rowCount, minVisibleRows, itemCount);
    firstRow = clamp(row - fraction * visibleRows, 0, itemCount - visibleRows);
    paint();
  }
  const zoom = (factor, offsetY = TOP_MARGIN + plotHeight / 2) =>
    setView(getRow(offsetY), visibleRows / factor, (offsetY - TOP_MARGIN) / plotHeight);

  getElement("zoom-in").onclick = () => zoom(2);
  getElement("zoom-out").onclick = () => zoom(1 / 2);
  getElement("zoom-all").onclick = () => setView(0, itemCount);
  canvas.ondblclick = (event) => zoom(3, event.offsetY);
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) =>
    event.buttons && setView(firstRow - (event.movementY * visibleRows) / plotHeight, visibleRows, 0);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -50, 50) / 100), event.offsetY);
  };
  addTooltip(canvas, (_, offsetY) => {
    const leaf = leafByRow[Math.floor(getRow(offsetY))];
    return leaf === undefined || offsetY > TOP_MARGIN + plotHeight ? null : describeItem(leaf);
  });

  function showLeaves(leaves) {
    if (!leaves.length) return; // the report of a sample lists clusters that are not in its tree
    const [low, high] = getExtent(leaves.map((leaf) => rows[leaf]));
    setView((low + high + 1) / 2, fitsAllIds ? itemCount : 1.2 * (high - low + 1));
    const viewportY = canvas.getBoundingClientRect().top + y((low + high) / 2);
    if (viewportY < 80 || viewportY > innerHeight - 40) scrollBy(0, viewportY - innerHeight / 2);
  }
  return { showLeaves };
})();
