// Builds a template in the page, which alone knows each node's size and the order of its widgets.
// Each group is one column, so no wire has to cross a group's title.
({ nodes, groups, downloads, folded, heading, note, note_columns }) => {
  const GAP = 8, GUTTER = 14, TITLE = LiteGraph.NODE_TITLE_HEIGHT, HEADING = 34, BADGE = 22;
  const BELOW_NOTE = 26; // an older page's Nodes 2.0 sets the note larger, and it grows into this
  const HEIGHTS = { FBGTracer: 820, FBGToyPlot: 545, SaveImage: 302, SaveVideo: 290, CLIPTextEncode: 102 };
  const hasBadge = (node) => node.type.startsWith("FBG");
  // Nodes 2.0 draws each row taller, and puts the badge inside. It has no row for control_after_generate.
  const heightInVue = (node) => {
    const rows = (node.widgets ?? []).map((widget) => (widget.name === "control_after_generate" ? -24 : 4));
    return rows.reduce((sum, row) => sum + row, node.computeSize()[1] + 24 * hasBadge(node));
  };
  const graph = app.graph, made = {};
  graph.clear();

  for (const [id, { class_type, inputs, _meta }] of Object.entries(nodes)) {
    const node = (made[id] = LiteGraph.createNode(class_type));
    graph.add(node);
    if (_meta.title) node.title = _meta.title;
    if (downloads[id]) node.properties.models = [downloads[id]];
    for (const widget of node.widgets ?? []) {
      if (widget.options?.values?.includes?.("randomize")) widget.value = "fixed";
      else if (/seed$/.test(widget.name)) widget.value = 0;
    }
    for (const [name, value] of Object.entries(inputs)) {
      if (Array.isArray(value)) made[value[0]].connect(value[1], node, node.findInputSlot(name));
      else node.widgets.find((widget) => widget.name === name).value = value;
    }
    node.flags.collapsed = folded.includes(id);
  }

  // The page sets a note's paragraphs at 10 px. Only a heading is as large as the text on other nodes.
  const text = LiteGraph.createNode("MarkdownNote");
  graph.add(text);
  text.title = `Read me: ${heading}`;
  text.widgets[0].value = `## ${note}`;
  const noteWidth = groups.slice(0, note_columns).reduce((sum, { width }) => sum + width + 2 * GAP + GUTTER, -GUTTER);
  const lines = Math.ceil((7.6 * note.replace(/\]\(.*?\)|[[*]/g, "").length) / (noteWidth - 70));
  text.pos = [0, TITLE];
  text.setSize([noteWidth, Math.max(88, 36 + 22 * lines)]);

  let left = 0;
  const columns = groups.map(({ width, nodes: ids }, column) => {
    const top = column < note_columns ? TITLE + text.size[1] + BELOW_NOTE : 0, members = ids.map((id) => made[id]);
    const abreast = top ? groups.slice(0, note_columns) : groups.slice(note_columns);
    let y = top + HEADING + BADGE * abreast.some((group) => hasBadge(made[group.nodes[0]])), drawnTo = top + HEADING;
    for (const node of members) {
      if (hasBadge(node)) y = Math.max(y, drawnTo + BADGE);
      node.setSize([width, HEIGHTS[node.type] ?? node.computeSize()[1]]);
      node.pos = [left + GAP, y + TITLE];
      drawnTo = y + TITLE + (node.flags.collapsed ? 0 : node.size[1]);
      y = Math.max(drawnTo, y + TITLE + (node.flags.collapsed ? 2 : heightInVue(node))) + GAP;
    }
    const placed = { left, top, bottom: y, members };
    left += width + 2 * GAP + GUTTER;
    return placed;
  });

  const level = Math.max(...columns.filter((_, index) => groups[index].level).map(({ bottom }) => bottom));
  columns.forEach(({ left, top, bottom, members }, index) => {
    const { title, colour, width } = groups[index], drop = groups[index].level ? level - bottom : 0;
    for (const node of members) node.pos = [node.pos[0], node.pos[1] + drop];
    const group = new LiteGraph.LGraphGroup(title);
    graph.add(group);
    Object.assign(group, { color: colour, font_size: 20, pos: [left, top], size: [width + 2 * GAP, bottom + drop - top] });
  });

  // A newer page fits a template to the screen by itself. An older one takes this view, and its Nodes 2.0 then
  // spreads the graph by a fifth. Neither draws text below a scale of 4/7.
  const height = Math.max(...columns.map(({ bottom }) => bottom));
  const scale = Math.max(0.575, Math.min(1030 / left, 655 / height) / 1.2);
  const margin = Math.min(132, 782 - 1.2 * scale * height); // below the page's banner, where there is room
  Object.assign(app.canvas.ds, { scale, offset: [76 / scale, margin / scale] });
  app.canvas.setDirty(true, true);
  return { x: 70, y: margin - 10, width: left * scale + 6, height: height * scale + 20 };
}
