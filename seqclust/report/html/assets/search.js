// The search highlights its matches in the tree and the ordination, and filters the table to their clusters.
{
  const field = getElement("search"),
    lowercaseIds = data.ids.map((id) => id.toLowerCase());
  let results = [],
    resultIndex = 0;

  function showCurrentResult() {
    const prefix =
      results.length > 1
        ? `${formatInteger(resultIndex + 1)} of ${formatInteger(results.length)} (Enter for the next): `
        : "";
    getElement("search-status").textContent = results.length
      ? prefix + describeItem(results[resultIndex])
      : field.value && "No id matches.";
    if (results.length) treeView.showLeaves([results[resultIndex]]);
  }

  field.oninput = () => {
    const text = field.value.trim().toLowerCase(),
      { rows } = data.tree;
    results = text ? [...lowercaseIds.keys()].filter((item) => lowercaseIds[item].includes(text)) : [];
    results.sort((a, b) => (lowercaseIds[b] === text) - (lowercaseIds[a] === text) || rows[a] - rows[b]);
    [matches, resultIndex] = [new Set(results), 0];
    clusterTable.render();
    repaint();
    showCurrentResult();
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || !results.length) return;
    resultIndex = (resultIndex + 1) % results.length;
    showCurrentResult();
  };
}

clusterTable.render();
repaint();
