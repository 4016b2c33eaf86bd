// The shades of shading.css, each with the least probability that gets it. Log-probabilities are stored to four
// decimals, and `rounding` keeps that from pushing a 90% into the next shade.
// Reports and the terminal read this file too, so the value has to be plain JSON.

export default {
  "rounding": 0.0001,
  "shades": [
    { "name": "p90", "floor": 0.9, "label": "90% or more" },
    { "name": "p60", "floor": 0.6, "label": "60–90%" },
    { "name": "p30", "floor": 0.3, "label": "30–60%" },
    { "name": "p0", "floor": 0, "label": "under 30%" }
  ]
};
