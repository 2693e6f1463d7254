// The table of clusters. Only its first rows are in the DOM, whatever the number of clusters.
const clusterTable = (() => {
  const INITIAL_ROW_COUNT = 15,
    ROW_INCREMENT = 200;
  const columns = [
    { key: "cluster", title: "Cluster", format: String },
    { key: "representative", title: "Representative", isText: true },
    { key: "size", title: "Size", format: formatInteger },
    { key: "silhouette", title: "Silhouette", format: (value) => value.toFixed(3) },
    { key: "label", title: "Majority label", isText: true },
    { key: "purity", title: "Purity", format: (value) => `${(100 * value).toFixed(0)}%` },
  ].filter(({ key }) => key in data.clusters);
  const table = getElement("clusters"),
    collator = new Intl.Collator("en", { numeric: true });
  let sortColumn = columns[0],
    direction = 1,
    limit = INITIAL_ROW_COUNT;

  const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function compareClusters(a, b) {
    const [first, second] = [a, b].map((cluster) => data.clusters[sortColumn.key][cluster]);
    if (first === null || second === null) return (first === null) - (second === null);
    return direction * (sortColumn.isText ? collator.compare(first, second) : first - second);
  }

  function createRow(cluster) {
    const row = createElement("tr");
    for (const { key, format = String, isText } of columns) {
      const value = data.clusters[key][cluster],
        textContent = value === null ? "–" : format(value);
      const cell = row.appendChild(createElement("td", { className: isText ? "text" : "" }));
      const onclick = () => treeView.showLeaves([...data.ids.keys()].filter((item) => getCluster(item) === cluster));
      cell.append(key === "representative" ? createElement("button", { textContent, onclick }) : textContent);
    }
    row.cells[0].appendChild(createElement("span", { className: "swatch" })).style.background = getColor(cluster);
    return row;
  }

  function render() {
    const matchingClusters = new Set([...matches].map(getCluster));
    const clusters = data.clusters.cluster
      .filter((cluster) => !matches.size || matchingClusters.has(cluster))
      .sort(compareClusters);
    table.tBodies[0].replaceChildren(...clusters.slice(0, limit).map(createRow));
    for (const column of columns) {
      column.heading.ariaSort = column !== sortColumn ? "none" : direction > 0 ? "ascending" : "descending";
    }
    getElement("more").hidden = clusters.length <= limit;
    const visibleCount = formatInteger(Math.min(limit, clusters.length));
    getElement("table-status").textContent =
      `${visibleCount} of ${formatInteger(clusters.length)}${matches.size ? " with a match" : ""}.`;
  }

  for (const column of columns) {
    const onclick = () => {
      [sortColumn, direction] = [column, column === sortColumn ? -direction : 1];
      render();
    };
    column.heading = table.tHead.rows[0].appendChild(createElement("th", { className: column.isText ? "text" : "" }));
    column.heading.append(createElement("button", { textContent: column.title, onclick }));
  }
  getElement("more").onclick = () => {
    limit += ROW_INCREMENT;
    render();
  };
  return { render };
})();
