# An arm on a bench. The cup is behind a partition, so the path to it starts upward.
robot:
  urdf: arm.urdf
  tool: tool
obstacles:
  - box: {centre: [0.3, 0, -0.03], size: [1.4, 1.4, 0.06]}
  - box: {centre: [0.55, 0.1, 0.14], size: [0.4, 0.03, 0.28]}
  - cylinder: {centre: [0.5, 0.32, 0.04], radius: 0.035, length: 0.08}
goals:
  - {name: cup, position: [0.5, 0.32, 0.1], radius: 0.03}
  - {name: sponge, position: [0.52, -0.04, 0.04], radius: 0.03}
  - {name: pen, position: [0.4, -0.4, 0.04], radius: 0.03}
