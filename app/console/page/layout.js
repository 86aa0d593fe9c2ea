// Where the nodes go: in layers for a graph without cycles, and otherwise by forces.

const FORCES = { nodeRepulsion: 100_000, edgeElasticity: 200, idealEdgeLength: 40, gravity: 1 };
const COOLING = { initialTemp: 200, coolingFactor: 0.98, numIter: 260 };
const SPACING = { nodeSep: 24, rankSep: 26, nodeDimensionsIncludeLabels: true };
const GAP = 70;

/** In a `layered` graph, each node has a `level`, and every edge leads to a higher one. */
export function arrange(cy, layered) {
  if (!layered) {
    inCircle(cy); // a fixed start, in place of a random one
    cy.layout({ name: "cose", animate: false, ...FORCES, ...COOLING }).run();
  } else {
    const across = cy.width() > cy.height();
    if (isTangled(cy)) byLevel(cy, across);
    else cy.layout({ name: "dagre", rankDir: across ? "LR" : "TB", ...SPACING }).run();
  }
  widen(cy);
}

export const inCircle = (cy) => cy.layout({ name: "circle" }).run();

/** Dagre routes each edge through each level that it crosses, so many long ones take minutes. */
function isTangled(cy) {
  const span = (edge) => edge.target().data("level") - edge.source().data("level");
  const crossed = cy.edges().reduce((sum, edge) => sum + span(edge), 0);
  return crossed > 500 && cy.edges().length > 1.2 * cy.nodes().length;
}

function byLevel(cy, across) {
  const levels = [...Map.groupBy(cy.nodes(), (node) => node.data("level"))];
  const breadth = GAP * Math.max(levels.length / 2, ...levels.map(([, nodes]) => nodes.length));
  for (const [level, nodes] of levels) {
    const offset = (level * Math.SQRT2) % 1; // or the edges of narrow levels would share one line
    nodes.forEach((node, place) => {
      const [along, aside] = [level * GAP, ((place + offset) / nodes.length) * breadth];
      node.position(across ? { x: along, y: aside } : { x: aside, y: along });
    });
  }
}

/** Gives a tall drawing the width that it would otherwise leave empty. */
function widen(cy) {
  const { w, h } = cy.nodes().boundingBox();
  const factor = Math.min(4, (0.9 * (h / w) * cy.width()) / cy.height());
  if (factor > 1) for (const node of cy.nodes()) node.position("x", node.position("x") * factor);
}
