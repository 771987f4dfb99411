// Opens our templates as large as the window allows. The page's own fit leaves their text too small on a laptop.
import { app } from "../../scripts/app.js";
import { around, grown, rerouteBoxes, savedBox } from "./canvas/boxes.js";
import { pageHasSetItsView } from "./canvas/view.js";

const MARGIN = { left: 70, top: 136, right: 6, bottom: 8 }; // the side bar, the tabs and the Run button
const MINIMAP = 256;
const DOT_RADIUS = 10;

function fittingView({ canvas, ds, graph }) {
  const view = canvas.getBoundingClientRect();
  const [width, height] = [view.width - MARGIN.left - MARGIN.right, view.height - MARGIN.top - MARGIN.bottom];
  const boxes = graph.nodes.map(savedBox);
  const dots = rerouteBoxes(graph).map((dot) => grown(dot, DOT_RADIUS));
  const { left, top, right, bottom } = around([...boxes, ...dots]);
  const besideMinimap = (box) => Math.max((width - MINIMAP) / (box.right - left), (height - MINIMAP) / (box.bottom - top));
  const scale = Math.max(ds.min_scale, Math.min(1, width / (right - left), height / (bottom - top), ...boxes.map(besideMinimap)));
  return { scale, offset: [MARGIN.left / scale - left, MARGIN.top / scale - top] };
}

app.registerExtension({
  name: "FeedbackGuidance.templateView",
  afterConfigureGraph() {
    const { extra } = app.rootGraph;
    if (!extra.fbg_unopened) return;
    // From now on the view is the artist's: undo, a change of tab and a saved copy all keep it.
    delete extra.fbg_unopened;
    const view = fittingView(app.canvas);
    const takeView = () => {
      Object.assign(app.canvas.ds, view);
      app.canvas.setDirty(true, true);
    };
    // Nodes 2.0 measures its slots in the first frame, so the view must be there by then. A newer page fits later.
    takeView();
    pageHasSetItsView().then(takeView);
  },
});
