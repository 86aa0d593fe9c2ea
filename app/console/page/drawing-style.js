// How Cytoscape draws nodes and edges.

const INK = "#17252f";
const ACCENT = "#1d6fa5";

const RULES = {
  node: {
    width: "data(size)",
    height: "data(size)",
    label: "data(label)",
    color: INK,
    "background-color": "data(colour)",
    "border-color": "#526573",
    "border-width": 1.5,
    "font-family": "system-ui, sans-serif",
    "font-size": 13,
    "min-zoomed-font-size": 6,
    "text-margin-y": 4,
    "text-outline-color": "#fff",
    "text-outline-width": 2,
    "text-valign": "bottom",
    "text-wrap": "wrap",
  },
  "node[?unobserved]": { "border-style": "dashed", "border-dash-pattern": [3, 3] },
  "node[?alerted]": { shape: "diamond", "border-color": ACCENT, "border-width": 3 },
  "node[?chosen]": { "outline-color": ACCENT, "outline-opacity": 0.35, "outline-width": 5 },
  edge: { width: "data(width)", "line-color": "#b4c0c9", "target-arrow-color": "#b4c0c9" },
  "edge[?directed]": { "curve-style": "bezier", "target-arrow-shape": "triangle" },
  "edge[?onPath]": { width: 4, "line-color": ACCENT, "target-arrow-color": ACCENT, "z-index": 1 },
};

export const STYLE = Object.entries(RULES).map(([selector, style]) => ({ selector, style }));
