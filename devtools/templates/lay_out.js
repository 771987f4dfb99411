// Builds a template in the page, which alone knows each node's size and the order of its widgets.
({ nodes, places, routes, subgraph, downloads, heading, note }) => {
  const TITLE = LiteGraph.NODE_TITLE_HEIGHT, graph = app.rootGraph, made = {};
  graph.clear();

  const place = (node, { x, y, width, height, colour, folded }) => {
    node.pos = [x, y + TITLE];
    node.setSize([width, height ? height - TITLE : node.computeSize()[1]]);
    if (colour) node.color = colour;
    if (folded) node.flags.collapsed = true;
    node.updateArea(app.canvas.ctx);
  };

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
      const widget = node.widgets?.find((each) => each.name === name), isWire = Array.isArray(value);
      if (isWire) made[value[0]].connect(value[1], node, node.findInputSlot(name));
      // Nodes 2.0 still shows a wired widget's own value, greyed.
      if (widget) widget.value = isWire ? nodes[value[0]].inputs.value : value;
    }
    place(node, places[id]);
  }

  // The page sets a note's paragraphs at 10 px. Only a heading can be read without zooming in.
  const text = LiteGraph.createNode("MarkdownNote");
  graph.add(text);
  text.title = `Read me: ${heading}`;
  text.widgets[0].value = note.replace(/^(?=.)/gm, "# ");
  place(text, places.note);

  if (subgraph) {
    const { node, subgraph: inside } = graph.convertToSubgraph(new Set(subgraph.nodes.map((id) => made[id])));
    made.subgraph = node;
    node.title = inside.name = subgraph.title;
    subgraph.inputs.forEach((label, slot) => inside.renameInput(inside.inputs[slot], label));
    subgraph.outputs.forEach((label, slot) => inside.renameOutput(inside.outputs[slot], label));
    place(node, places.subgraph);
  }

  const reroutes = new Map();
  for (const { node, input, points } of routes) {
    const target = made[node], slot = target.inputs.findIndex(({ name, label }) => (label ?? name) === input);
    const link = () => LGraphNode.prototype.getInputLink.call(target, slot);
    const { origin_id, origin_slot } = link();
    let last;
    for (const point of points) {
      const key = JSON.stringify([origin_id, origin_slot, last, point]);
      if (reroutes.has(key)) graph.getNodeById(origin_id).connect(origin_slot, target, slot, reroutes.get(key));
      else reroutes.set(key, graph.createReroute(point, link()).id);
      last = reroutes.get(key);
    }
  }

  // web/template_view.js fits the graph to the window. This view is for a page that opens it without the pack.
  graph.extra.fbg_unopened = true;
  Object.assign(app.canvas.ds, { scale: 0.7, offset: [100, 195] });
  app.canvas.setDirty(true, true);
}
